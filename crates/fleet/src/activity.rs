//! Temporal's standalone activities, as far as the fleet uses them.
//!
//! These are the server's own calls. The SDK's worker cannot share its slots between queues, and
//! does not tell a running activity that its heartbeats no longer arrive.

use std::time::Duration;

use crewbook_folder::{Error, Hash, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Response, Status};
use temporalio_common::protos::temporal::api::activity::v1::activity_execution_outcome::Value;
use temporalio_common::protos::temporal::api::common::v1::{
    ActivityType, Payload, Payloads, RetryPolicy,
};
use temporalio_common::protos::temporal::api::enums::v1::{ActivityIdReusePolicy, TimeoutType};
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1 as api;

use crate::connection::{PATIENCE, Server};
use crate::order::Reply;

/// After so long without a heartbeat, the server gives a machine up, and the machine its command.
pub(crate) const SILENCE: Duration = Duration::from_secs(10);
/// Heartbeats find a dead machine, and a command has its own limit, so this only has to be long.
const LONGEST: Duration = Duration::from_secs(7 * 24 * 3600);
/// The server answers a long poll a little before this, if only to say that nothing came.
pub(crate) const LONG_POLL: Duration = Duration::from_secs(30);

/// One try at an errand, as home offers it.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) id: String,
    pub(crate) queue: String,
    pub(crate) order: Hash,
    /// How long it may lie in the queue.
    pub(crate) expiry: Option<Duration>,
}

/// The same, as a machine receives it.
pub(crate) struct Task {
    token: Vec<u8>,
    /// `None` if no Crewbook sent it.
    pub(crate) order: Option<Hash>,
}

pub(crate) enum Standing {
    Queued,
    /// A machine has it, or had it. `has_begun` once that machine's first heartbeat has arrived.
    Taken {
        identity: String,
        has_begun: bool,
    },
}

pub(crate) enum Ending {
    Replied(Reply),
    /// Its machine stopped sending heartbeats.
    Silence,
    /// It expired in its queue, or was cancelled.
    Withdrawn,
}

/// Home's side.
impl Server {
    /// Says whether it is new. An id that the server knows, open or closed, starts nothing.
    pub(crate) async fn offer(&self, offer: &Offer) -> Result<bool> {
        let request = api::StartActivityExecutionRequest {
            namespace: self.namespace.clone(),
            identity: "crewbook".to_owned(),
            activity_id: offer.id.clone(),
            activity_type: Some(ActivityType { name: "crewbook-errand".to_owned() }),
            task_queue: queue(&offer.queue),
            schedule_to_start_timeout: offer.expiry.and_then(|expiry| expiry.try_into().ok()),
            start_to_close_timeout: LONGEST.try_into().ok(),
            heartbeat_timeout: SILENCE.try_into().ok(),
            // Home decides what may run again, and in which queue.
            retry_policy: Some(RetryPolicy { maximum_attempts: 1, ..Default::default() }),
            input: encode(&offer.order),
            id_reuse_policy: ActivityIdReusePolicy::RejectDuplicate.into(),
            ..Default::default()
        };
        let answer =
            call(request, PATIENCE, |r| async { self.api().start_activity_execution(r).await });
        Ok(self.unless(Code::AlreadyExists, answer.await)?.is_some())
    }

    /// `None` if nothing has this id.
    pub(crate) async fn standing(&self, id: &str) -> Result<Option<Standing>> {
        let request = api::DescribeActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.to_owned(),
            include_heartbeat_details: true,
            ..Default::default()
        };
        let answer =
            call(request, PATIENCE, |r| async { self.api().describe_activity_execution(r).await });
        let info = self.unless(Code::NotFound, answer.await)?.and_then(|found| found.info);
        Ok(info.map(|info| match info.last_worker_identity {
            identity if identity.is_empty() => Standing::Queued,
            identity => Standing::Taken {
                identity,
                has_begun: decode::<bool>(info.heartbeat_details).is_some(),
            },
        }))
    }

    /// Waits for it to end, but for one long poll only.
    pub(crate) async fn ending(&self, id: &str) -> Result<Option<Ending>> {
        let request = api::PollActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.to_owned(),
            ..Default::default()
        };
        let answer =
            call(request, LONG_POLL, |r| async { self.api().poll_activity_execution(r).await });
        // A server that kept nothing over its restart has forgotten it, and can no more say what ran.
        let Some(answer) = self.unless(Code::NotFound, answer.await)? else {
            return Ok(Some(Ending::Silence));
        };
        Ok(match answer.outcome.and_then(|outcome| outcome.value) {
            None => None,
            Some(Value::Result(reply)) => {
                Some(Ending::Replied(decode(Some(reply)).ok_or_else(|| {
                    Error::failed("a machine gave an answer that cannot be read")
                        .hint("Run the same version of Crewbook on every machine.")
                })?))
            }
            Some(Value::Failure(failure)) => Some(match failure.failure_info {
                Some(FailureInfo::TimeoutFailureInfo(timeout))
                    if timeout.timeout_type() != TimeoutType::ScheduleToStart =>
                {
                    Ending::Silence
                }
                _ => Ending::Withdrawn,
            }),
        })
    }

    /// Closes it at once. Its machine learns of that from the next heartbeat.
    pub(crate) async fn withdraw(&self, id: &str) -> Result<()> {
        let request = api::TerminateActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.to_owned(),
            identity: "crewbook".to_owned(),
            reason: "Home no longer waits for it.".to_owned(),
            ..Default::default()
        };
        let answer =
            call(request, PATIENCE, |r| async { self.api().terminate_activity_execution(r).await });
        self.unless(Code::NotFound, answer.await).map(drop)
    }
}

/// A machine's side.
impl Server {
    /// One long poll.
    pub(crate) async fn take(
        &self,
        from: &str,
        identity: &str,
        limit: Duration,
    ) -> Result<Option<Task>> {
        let request = api::PollActivityTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: queue(from),
            identity: identity.to_owned(),
            ..Default::default()
        };
        let answer =
            call(request, limit, |r| async { self.api().poll_activity_task_queue(r).await });
        let task = self.unless(Code::DeadlineExceeded, answer.await)?;
        let task = task.filter(|task| !task.task_token.is_empty());
        Ok(task.map(|task| Task { token: task.task_token, order: decode(task.input) }))
    }

    /// Says whether the task is still wanted.
    pub(crate) async fn heartbeat(&self, task: &Task) -> Result<bool> {
        let request = api::RecordActivityTaskHeartbeatRequest {
            namespace: self.namespace.clone(),
            task_token: task.token.clone(),
            details: encode(&true),
            ..Default::default()
        };
        let answer = call(request, PATIENCE, |r| async {
            self.api().record_activity_task_heartbeat(r).await
        });
        Ok(self.unless(Code::NotFound, answer.await)?.is_some_and(|word| !word.cancel_requested))
    }

    pub(crate) async fn reply(&self, task: &Task, identity: &str, reply: &Reply) -> Result<()> {
        let request = api::RespondActivityTaskCompletedRequest {
            namespace: self.namespace.clone(),
            task_token: task.token.clone(),
            identity: identity.to_owned(),
            result: encode(reply),
            ..Default::default()
        };
        let answer = call(request, PATIENCE, |r| async {
            self.api().respond_activity_task_completed(r).await
        });
        self.unless(Code::NotFound, answer.await).map(drop)
    }
}

impl Server {
    pub(crate) fn api(&self) -> impl WorkflowService + use<> {
        self.connection.clone()
    }

    /// `None` for the one refusal that is an answer.
    fn unless<T>(&self, expected: Code, answer: Result<T, Status>) -> Result<Option<T>> {
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code() == expected => Ok(None),
            Err(status) => Err(self.failure(&status)),
        }
    }
}

/// The limit holds on both ends, whatever the client would retry.
pub(crate) async fn call<M, T, F>(
    message: M,
    limit: Duration,
    send: impl FnOnce(Request<M>) -> F,
) -> Result<T, Status>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let mut request = Request::new(message);
    request.set_timeout(limit);
    let answer = tokio::time::timeout(limit, send(request)).await;
    answer.map_err(|_| Status::unavailable("it does not answer"))?.map(Response::into_inner)
}

pub(crate) fn queue(name: &str) -> Option<TaskQueue> {
    Some(TaskQueue { name: name.to_owned(), ..Default::default() })
}

fn encode(value: &impl Serialize) -> Option<Payloads> {
    let metadata = [("encoding".to_owned(), b"json/plain".to_vec())].into();
    let data = serde_json::to_vec(value).ok()?;
    Some(Payloads { payloads: vec![Payload { metadata, data, ..Default::default() }] })
}

fn decode<T: DeserializeOwned>(payloads: Option<Payloads>) -> Option<T> {
    serde_json::from_slice(&payloads?.payloads.first()?.data).ok()
}
