//! `tinsmith serve`, the other side of `python/tinsmith/_runner.py`. It is hidden, and may change in any release.
//!
//! Each message is a list of byte strings: their count, and then each one's length and bytes. Both numbers are 64-bit
//! and little-endian. A request is `reset`, or `run` and a `.npy` file for each input. A reply is a JSON object and the
//! bytes of any outputs. The model's description comes first, unasked.

use std::io::{self, Read, Write};
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::{panic, thread};

use clap::Parser;
use serde_json::{Value, json};
use tinsmith::workflow::Event;
use tinsmith::workflow::session::{Batch, Failure, Session};

use crate::commands::Printout;
use crate::flags::SubjectFlags;
use crate::progress;

/// As much as the main thread has, so that a model that builds also runs here.
const STACK_BYTES: usize = 8 << 20;

type Message = Vec<Vec<u8>>;

/// It is apart from the other commands, so that no help, completion or suggestion names it.
#[derive(Parser)]
pub struct Arguments {
    #[command(flatten)]
    subject: SubjectFlags,
    /// The target whose costs guide the quantizer
    #[arg(long, conflicts_with = "board")]
    target: Option<String>,
}

/// Ends as soon as standard input does, even in the middle of a run, so that it never outlives its caller.
pub fn execute(Arguments { subject, target }: Arguments) -> Printout {
    let mut subject = subject.into_subject();
    subject.settings.target = target;
    let (mut session, description) = Session::open(&subject, &progress::show)?;
    send(&json!(description), &[])?;

    let (requests, queue) = mpsc::channel::<Message>();
    let (ending, end) = mpsc::channel();
    spawn(ending.clone(), move || queue.into_iter().try_for_each(|request| answer(&mut session, &request)))?;
    spawn(ending, move || {
        while receive().is_ok_and(|request| requests.send(request).is_ok()) {}
        Ok(())
    })?;
    end.recv()?.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    Ok(String::new())
}

/// Does some work on a thread, and then tells how it ended.
fn spawn(
    ending: Sender<thread::Result<io::Result<()>>>,
    work: impl FnOnce() -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    let run = move || ending.send(panic::catch_unwind(panic::AssertUnwindSafe(work)));
    thread::Builder::new().stack_size(STACK_BYTES).spawn(run).map(drop)
}

fn answer(session: &mut Session, request: &[Vec<u8>]) -> io::Result<()> {
    let arrays = match request {
        [verb, arrays @ ..] if verb == b"run" => arrays,
        [verb] if verb == b"reset" => {
            session.reset();
            return send(&json!({}), &[]);
        }
        _ => return Err(io::Error::other("the request is neither `run` nor `reset`")),
    };
    let warnings = Mutex::new(Vec::new());
    let collect = |event: Event| {
        if let (Event::Warning(warning), Ok(mut warnings)) = (event, warnings.lock()) {
            warnings.push(warning.to_owned());
        }
    };
    match session.run(arrays, &collect) {
        Ok(Batch { samples, outputs }) => send(&json!({ "samples": samples, "warnings": warnings }), &outputs),
        Err(Failure { error, status }) => send(&json!({ "error": error.to_string(), "status": status }), &[]),
    }
}

fn receive() -> io::Result<Message> {
    fn number(input: &mut impl Read) -> io::Result<u64> {
        let mut bytes = [0; 8];
        input.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }
    let mut input = io::stdin().lock();
    let count = number(&mut input)?;
    let part = |_| {
        let (len, mut part) = (number(&mut input)?, Vec::new());
        let is_whole = (&mut input).take(len).read_to_end(&mut part)? as u64 == len;
        if is_whole { Ok(part) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    };
    (0..count).map(part).collect()
}

fn send(head: &Value, outputs: &[Vec<u8>]) -> io::Result<()> {
    let mut output = io::BufWriter::new(io::stdout());
    output.write_all(&(1 + outputs.len() as u64).to_le_bytes())?;
    for part in [&head.to_string().into_bytes()].into_iter().chain(outputs) {
        output.write_all(&(part.len() as u64).to_le_bytes())?;
        output.write_all(part)?;
    }
    output.flush()
}
