//! Finds every command in shell text, however deeply it is nested.

use std::panic::catch_unwind;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand, IoRedirect};
use brush_parser::word::{
    self, Parameter, ParameterExpr, TildeExpr, WordPiece, WordPieceWithSource,
};
use brush_parser::{Parser, ParserOptions};

pub const MAX_SCRIPT_BYTES: usize = 100_000;

/// The parser backtracks, so its time grows exponentially with brackets inside brackets.
const MAX_BRACKETS: usize = 8;
const MAX_DEPTH: usize = 16;
/// The parser recurses once for each keyword or operator that it is inside.
const STACK_BYTES: usize = 256 << 20;

/// One simple command. It has no words if it is only redirections or assignments.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Part {
    pub(super) words: Vec<Word>,
    pub(super) reads: Vec<Word>,
    pub(super) writes: Vec<Word>,
    /// It sets a variable, or uses syntax whose effect is not followed here.
    pub(super) opaque: bool,
    /// The subshells that it runs in, outermost first. A `cd` lasts only as long as its own.
    pub(super) shells: Vec<usize>,
}

/// A word with its quotes removed. `$HOME` is written as `~`.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Word {
    pub(super) text: String,
    /// Its value is known only when it runs.
    pub(super) dynamic: bool,
    pub(super) glob: bool,
}

type Parsed<T = ()> = Result<T, String>;

/// The parts in the order in which they would run, or why the text is not understood.
pub(super) fn parse(text: &str) -> Parsed<Vec<Part>> {
    if text.len() > MAX_SCRIPT_BYTES {
        return Err(format!("it is longer than {MAX_SCRIPT_BYTES} bytes"));
    }
    let split = || {
        let mut splitter = Splitter::default();
        splitter.program(text).map(|()| splitter.parts)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let outcome = thread.spawn_scoped(scope, || catch_unwind(split).ok()).ok()?;
        outcome.join().ok()?
    })
    .unwrap_or_else(|| Err("the parser failed on it".to_owned()))
}

#[derive(Default)]
struct Splitter {
    parts: Vec<Part>,
    depth: usize,
    shells: Vec<usize>,
    options: ParserOptions,
}

impl Splitter {
    fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err("it is nested too deeply".to_owned());
        }
        self.depth += 1;
        inner(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn subshell(&mut self, inner: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.shells.push(self.parts.len());
        self.nested(inner)?;
        self.shells.pop();
        Ok(())
    }

    fn push(&mut self, part: Part) {
        self.parts.push(Part { shells: self.shells.clone(), ..part });
    }

    fn program(&mut self, text: &str) -> Parsed {
        let tokens = brush_parser::uncached_tokenize_str(text, &self.options.tokenizer_options());
        let tokens = tokens.map_err(|error| error.to_string())?;
        let operators =
            tokens.iter().filter(|token| matches!(token, brush_parser::Token::Operator(..)));
        refuse_deep_brackets(&operators.map(|token| token.to_str()).collect::<String>())?;
        let program = Parser::new(text.as_bytes(), &self.options).parse_program();
        let program = program.map_err(|error| error.to_string())?;
        self.subshell(|this| program.complete_commands.iter().try_for_each(|list| this.list(list)))
    }

    fn list(&mut self, list: &ast::CompoundList) -> Parsed {
        let pipelines = list.0.iter().flat_map(|item| item.0.iter().map(|(_, pipeline)| pipeline));
        pipelines.flat_map(|pipeline| &pipeline.seq).try_for_each(|command| self.command(command))
    }

    fn command(&mut self, command: &ast::Command) -> Parsed {
        let mut part = Part::default();
        let redirects = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Compound(compound, redirects) => {
                self.nested(|this| this.compound(compound, &mut part))?;
                redirects
            }
            // A function could take a harmless program's name.
            ast::Command::Function(function) => {
                part.opaque = true;
                self.nested(|this| this.compound(&function.body.0, &mut part))?;
                &function.body.1
            }
            // Its arithmetic comparisons evaluate their operands as code.
            ast::Command::ExtendedTest(test, redirects) => {
                part.opaque = true;
                self.expansions(&test.expr.to_string())?;
                redirects
            }
        };
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut part)?;
        }
        if part != Part::default() {
            self.push(part);
        }
        Ok(())
    }

    fn compound(&mut self, compound: &CompoundCommand, part: &mut Part) -> Parsed {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.subshell(|this| this.list(&subshell.list)),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0)?;
                self.list(&clause.1.list)
            }
            CompoundCommand::IfClause(clause) => {
                let elses =
                    clause.elses.iter().flatten().flat_map(|e| e.condition.iter().chain([&e.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .try_for_each(|l| self.list(l))
            }
            CompoundCommand::ForClause(clause) => {
                part.opaque = true;
                clause.values.iter().flatten().try_for_each(|value| self.word(value).map(drop))?;
                self.list(&clause.body.list)
            }
            CompoundCommand::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                patterns.chain([&clause.value]).try_for_each(|word| self.word(word).map(drop))?;
                clause.cases.iter().flat_map(|case| &case.cmd).try_for_each(|list| self.list(list))
            }
            CompoundCommand::Arithmetic(command) => {
                part.opaque = true;
                // Bash reads `((a); b)` and `( (a) )` as subshells, where this parser may not.
                self.program(&command.expr.value).or_else(|_| self.expansions(&command.expr.value))
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                part.opaque = true;
                let head = [&clause.initializer, &clause.condition, &clause.updater];
                head.into_iter().flatten().try_for_each(|expr| self.expansions(&expr.value))?;
                self.list(&clause.body.list)
            }
            CompoundCommand::Coprocess(coprocess) => {
                part.opaque = true;
                self.command(&coprocess.body)
            }
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) -> Parsed {
        let mut part = Part::default();
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut part)?;
        }
        // What came before the name were assignments.
        part.opaque |= !std::mem::take(&mut part.words).is_empty();
        if let Some(name) = &simple.word_or_name {
            part.words.push(self.word(name)?);
        }
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut part)?;
        }
        let inner = super::programs::script_of(&part.words);
        self.push(part);
        // Text that another shell will run is no reason to refuse, but is judged if it parses.
        if let Some(script) = inner {
            let (depth, shells) = (self.depth, self.shells.clone());
            let _ = self.program(&script);
            (self.depth, self.shells) = (depth, shells);
        }
        Ok(())
    }

    fn item(&mut self, item: &Item, part: &mut Part) -> Parsed {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => part.words.push(self.word(word)?),
            Item::IoRedirect(redirect) => self.redirect(redirect, part)?,
            Item::ProcessSubstitution(_, subshell) => {
                self.subshell(|this| this.list(&subshell.list))?
            }
        }
        Ok(())
    }

    fn redirect(&mut self, redirect: &IoRedirect, part: &mut Part) -> Parsed {
        use ast::IoFileRedirectKind::{DuplicateInput, Read};
        use ast::IoFileRedirectTarget as Target;
        match redirect {
            IoRedirect::File(_, _, Target::Fd(_)) => {}
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                self.subshell(|this| this.list(&subshell.list))?;
            }
            IoRedirect::File(_, _, Target::Duplicate(word))
                if word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {}
            IoRedirect::File(
                _,
                Read | DuplicateInput,
                Target::Filename(word) | Target::Duplicate(word),
            ) => {
                part.reads.push(self.word(word)?);
            }
            IoRedirect::File(_, _, Target::Filename(word) | Target::Duplicate(word))
            | IoRedirect::OutputAndError(word, _) => part.writes.push(self.word(word)?),
            IoRedirect::HereString(_, word) => drop(self.word(word)?),
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                self.expansions(&here.doc.value)?
            }
            IoRedirect::HereDocument(..) => {}
        }
        Ok(())
    }

    fn word(&mut self, word: &ast::Word) -> Parsed<Word> {
        refuse_deep_expansions(&word.value)?;
        let pieces = word::parse(&word.value, &self.options).map_err(|error| error.to_string())?;
        let mut plain = Word::default();
        self.pieces(&word.value, &pieces, false, &mut plain)?;
        Ok(plain)
    }

    /// Finds the substitutions in text where quotes hide nothing.
    fn expansions(&mut self, text: &str) -> Parsed {
        if !text.contains(['$', '`']) {
            return Ok(());
        }
        refuse_deep_brackets(&text[text.find('$').unwrap_or(0)..])?;
        let pieces = word::parse_heredoc(text, &self.options).map_err(|error| error.to_string())?;
        self.nested(|this| this.pieces(text, &pieces, true, &mut Word::default()))
    }

    fn pieces(
        &mut self,
        source: &str,
        pieces: &[WordPieceWithSource],
        quoted: bool,
        word: &mut Word,
    ) -> Parsed {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let written = source.get(*start_index..*end_index).unwrap_or_default();
            match piece {
                WordPiece::Text(text) => {
                    let braces = text.contains('{') && source.contains('}') && source != "{}";
                    word.dynamic |=
                        !quoted && braces && (source.contains(',') || source.contains(".."));
                    word.glob |= !quoted && text.contains(['*', '?', '[', '(']) && source != "[";
                    // What the parser could not read as an expansion, bash still might.
                    if text.contains("$(")
                        || text.contains("${")
                        || text.contains("$[")
                        || text.contains('`')
                    {
                        return Err("it has an expansion that is not understood".to_owned());
                    }
                    word.text.push_str(text);
                }
                WordPiece::SingleQuotedText(text) => word.text.push_str(text),
                WordPiece::EscapeSequence(text) => {
                    word.text.extend(text.chars().skip(1).filter(|c| *c != '\n'))
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(source, inner, true, word)?;
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => word.text.push('~'),
                WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter: Parameter::Named(name),
                    indirect: false,
                }) if name == "HOME" && word.text.is_empty() => word.text.push('~'),
                expansion => {
                    word.dynamic = true;
                    word.text.push_str(written);
                    self.expansion(expansion, written)?;
                }
            }
        }
        Ok(())
    }

    fn expansion(&mut self, piece: &WordPiece, written: &str) -> Parsed {
        let inner = match piece {
            WordPiece::CommandSubstitution(text) => return self.program(text),
            WordPiece::BackquotedCommandSubstitution(text) => {
                return self.program(&text.replace("\\`", "`").replace("\\$", "$"));
            }
            WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                parameter: Parameter::Named(_) | Parameter::Positional(_) | Parameter::Special(_),
                indirect: false,
            }) => return Ok(()),
            WordPiece::ParameterExpansion(_) => written.get(2..).unwrap_or_default(),
            WordPiece::ArithmeticExpression(expression) => &expression.value,
            _ => return Ok(()),
        };
        // These can assign, or evaluate a variable's value as code.
        self.push(Part { opaque: true, ..Part::default() });
        self.expansions(inner)
    }
}

fn refuse_deep_expansions(text: &str) -> Parsed {
    // Plain quoted text, such as a program for another language, costs the parser nothing.
    let is_within = |quote: char| text.starts_with(quote) && text.ends_with(quote);
    let all = ["$(", "${", "$[", "@(", "+(", "*(", "?(", "!("];
    let openers = match text.matches('\'').count() {
        2 if is_within('\'') => &[],
        _ if is_within('"') && text.replace("\\\"", "").matches('"').count() == 2 => &all[..3],
        _ => &all[..],
    };
    let first = openers.iter().filter_map(|opener| text.find(opener)).min();
    first.map_or(Ok(()), |at| refuse_deep_brackets(&text[at..]))
}

fn refuse_deep_brackets(text: &str) -> Parsed {
    let mut depth = 0_usize;
    for character in text.chars() {
        match character {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_BRACKETS {
            return Err("its brackets are nested too deeply".to_owned());
        }
    }
    Ok(())
}
