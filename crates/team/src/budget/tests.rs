//! Random calls by agents that work at once, under random limits and prices.

use crewbook_folder::Hash;
use crewbook_folder::journal::{Entry, FORMAT, Fact, Order, Terms};
use crewbook_folder::pause::Pause;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const AGENTS: usize = 4;
const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn id(agent: usize) -> Id {
    Id::derived(&agent.to_string())
}

fn entry(agent: usize, fact: Fact) -> Entry {
    let events = vec![fact.on(id(agent))];
    Entry { format: FORMAT, seq: 1, prev: None, at: NOW, run: id(0), events, writes: Vec::new() }
}

fn team() -> Run {
    let created = |agent| {
        let order = Order {
            kind: Kind::Agent,
            agent: "a".into(),
            parent: (agent > 0).then(|| id(0)),
            step: None,
            title: String::new(),
            brief: Hash::of(""),
            file: String::new(),
            outputs: Vec::new(),
            claims: Vec::new(),
            after: Vec::new(),
            terms: Terms::default(),
            post: None,
        };
        entry(agent, Fact::Created(order))
    };
    let mut run = Run::begin(&created(0), true);
    (1..AGENTS).for_each(|agent| run.apply(&created(agent), true));
    run
}

fn limits() -> impl Strategy<Value = Limits> {
    (0..20_u32, 0..60_000_u32, 0..400_000_u32).prop_map(|(turns, tokens, micros)| {
        let amounts = [
            (LimitKind::Turns, turns.into()),
            (LimitKind::Tokens, tokens.into()),
            (LimitKind::Dollars, f64::from(micros) / 1e6),
        ];
        amounts.into_iter().map(|(kind, amount)| Limit::new(kind, amount).unwrap()).collect()
    })
}

fn call() -> impl Strategy<Value = ModelCall> {
    let rate = || prop::sample::select(vec![0.0, 0.1, 0.28, 3.0, 3.75, 15.0]);
    let price =
        (rate(), rate(), prop::option::of(rate())).prop_map(|(input, output, cache_write)| Price {
            input,
            output,
            cache_read: None,
            cache_write,
        });
    (0..5000_u64, 1..500_u64, 0..4000_u64, prop::option::weighted(0.9, price)).prop_map(
        |(prompt, shortest, more, price)| ModelCall {
            prompt,
            output: shortest..=shortest + more,
            price,
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Config::default() })]

    #[test]
    fn calls_that_cost_their_worst_pass_no_limit_and_wait_only_for_others(
        limits in limits(),
        calls in prop::collection::vec((0..AGENTS, call(), any::<bool>()), 0..60),
    ) {
        let mut run = team();
        for (agent, call, is_cut_off) in calls {
            let fact = match run.task(id(agent)).unwrap().reserved {
                Some(_) if is_cut_off => Fact::Paused { reason: String::new() },
                Some((spend, _)) => {
                    Fact::Spent { model: "openai:m".parse().unwrap(), usage: Usage::default(), spend }
                }
                None => match admit(&run, &limits, &call, NOW) {
                    Admission::Granted { output, most, least } => {
                        prop_assert!(call.output.contains(&output));
                        prop_assert!(least.tokens <= most.tokens && least.micros <= most.micros);
                        Fact::Reserved { most, least }
                    }
                    refusal => {
                        let is_held = run.tasks.iter().any(|task| task.reserved.is_some());
                        prop_assert_eq!(refusal == Admission::Wait, is_held);
                        continue;
                    }
                },
            };
            run.apply(&entry(agent, fact), true);
            let mut worst = run.spend();
            run.tasks.iter().filter_map(|task| task.reserved).for_each(|(most, _)| worst += most);
            prop_assert!(worst.turns as f64 <= limits.get(LimitKind::Turns));
            prop_assert!(worst.tokens as f64 <= limits.get(LimitKind::Tokens));
            prop_assert!(worst.micros as f64 / 1e6 <= limits.get(LimitKind::Dollars));
        }
    }

    #[test]
    fn a_pause_wants_the_higher_limit_that_its_hint_names(
        limits in limits(),
        kind in prop::sample::select(&LimitKind::ALL[..]),
    ) {
        let Pause { reason, wanted_limit } = reached(kind, &limits, id(0)).into();
        let wanted = wanted_limit.unwrap();
        let flag = format!("--limit {wanted}`");
        prop_assert!(reason.contains(&flag));
        prop_assert!(limits.with(&Limits::from_iter([wanted])).get(kind) > limits.get(kind));
    }
}
