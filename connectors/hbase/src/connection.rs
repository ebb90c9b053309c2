//! One socket to one server, with any number of calls in flight.

use crate::errors::{Fault, classify};
use crate::proto::{CellBlockMeta, ConnectionHeader, RequestHeader, ResponseHeader, UserInformation, VersionInfo};
use crate::security::Tls;
use crate::socket::{self, Reader, Writer};
use crate::{Cluster, MASTER_SERVICE};
use bytes::{BufMut, Bytes};
use orcaferry_api::{Error, System};
use prost::Message;
use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

/// The server counts a call's time-out from when it reads the call, and does not look at it again once it holds the
/// row locks. So a call is given as long again before it is taken for dead.
pub(crate) fn landing_window(timeout: Duration) -> Duration {
    timeout * 2
}

pub(crate) struct Reply<T> {
    pub message: T,
    pub cells: Bytes,
    /// When a write that this call began, and reported no outcome for, can no longer land.
    pub lands_by: Instant,
}

impl<T: Message + Default> Reply<T> {
    /// From what follows the header.
    pub fn decode(server: &str, mut rest: Bytes, lands_by: Instant) -> Result<Self, Fault> {
        let message = T::decode_length_delimited(&mut rest);
        Ok(Self {
            message: message.map_err(|_| Fault::malformed(server).unknown_until(lands_by))?,
            cells: rest,
            lands_by,
        })
    }
}

/// A reply's header and the rest of it. The error is the reason why there will be none.
type Answer = Result<(ResponseHeader, Bytes), Ended>;

enum Ended {
    NotSent,
    Broken(Error),
}

struct Outgoing {
    id: u32,
    head: Vec<u8>,
    cells: Vec<u8>,
    send_by: Instant,
    answer: oneshot::Sender<Answer>,
}

type Waiting = Mutex<HashMap<u32, oneshot::Sender<Answer>>>;

pub(crate) struct Connection {
    pub server: Arc<str>,
    timeout: Duration,
    outgoing: mpsc::UnboundedSender<Outgoing>,
    next_id: AtomicU32,
    silent: AtomicBool,
    _task: AbortOnDropHandle<()>,
}

impl Connection {
    pub async fn open(
        cluster: &Cluster,
        server: &str,
        service: &str,
        user: &str,
        patience: Duration,
    ) -> Result<Self, Error> {
        let header = ConnectionHeader {
            // Under Kerberos, another name than the ticket's asks to act for that user.
            user_info: cluster.security.kerberos.is_none().then(|| UserInformation { effective_user: user.into() }),
            service_name: service.into(),
            cell_block_codec_class: "org.apache.hadoop.hbase.codec.KeyValueCodec".into(),
            // The server turns cell blocks in replies, and procedures, on by the client's version.
            version_info: VersionInfo { version: "2.6.0".into(), user: "orcaferry".into(), ..Default::default() },
        };
        let socket =
            socket::open(cluster, server, service == MASTER_SERVICE, &header.encode_to_vec(), patience).await?;
        let (outgoing, queue) = mpsc::unbounded_channel();
        let server: Arc<str> = server.into();
        let _task = AbortOnDropHandle::new(tokio::spawn(serve(socket, queue, server.clone())));
        Ok(Self {
            server,
            timeout: patience,
            outgoing,
            next_id: AtomicU32::new(0),
            silent: AtomicBool::new(false),
            _task,
        })
    }

    /// A connection that has let a call time out takes no new ones, and closes when its last call ends.
    pub fn is_usable(&self) -> bool {
        !self.outgoing.is_closed() && !self.silent.load(Ordering::Relaxed)
    }

    pub async fn call<T: Message + Default>(&self, method: &str, request: &impl Message) -> Result<Reply<T>, Fault> {
        self.send(method, request, Vec::new(), Instant::now() + self.timeout).await
    }

    pub async fn send<T: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
        cells: Vec<u8>,
        send_by: Instant,
    ) -> Result<Reply<T>, Fault> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed) & i32::MAX as u32;
        let header = RequestHeader {
            call_id: id,
            method_name: method.into(),
            request_param: true,
            cell_block_meta: (!cells.is_empty()).then_some(CellBlockMeta { length: cells.len() as u32 }),
            timeout: self.timeout.as_millis() as u32,
        };
        let messages = [header.encode_length_delimited_to_vec(), request.encode_length_delimited_to_vec()].concat();
        let mut head = Vec::with_capacity(4 + messages.len());
        head.put_u32((messages.len() + cells.len()) as u32);
        head.put_slice(&messages);

        let (answer, answered) = oneshot::channel();
        let (server, now) = (&self.server, Instant::now());
        let lands_by = now + landing_window(self.timeout);
        // A call that is dropped unanswered was still in the queue.
        let _ = self.outgoing.send(Outgoing { id, head, cells, send_by: send_by.min(now + self.timeout), answer });
        let Ok(answer) = timeout(self.timeout, answered).await else {
            self.silent.store(true, Ordering::Relaxed);
            let error = System::HBase.timeout(format!("HBase at {server} did not answer in {:?}", self.timeout));
            return Err(Fault::from(error).unknown_until(lands_by));
        };
        match answer.unwrap_or(Err(Ended::NotSent)) {
            Ok((ResponseHeader { exception: Some(exception), .. }, _)) => Err(classify(server, &exception, lands_by)),
            Ok((_, rest)) => Reply::decode(server, rest, lands_by),
            Err(Ended::NotSent) => {
                Err(System::HBase.busy(format!("a call to HBase at {server} could not be sent in time")).into())
            }
            Err(Ended::Broken(error)) => Err(Fault::from(error).unknown_until(lands_by)),
        }
    }
}

async fn serve((reader, writer): (Reader, Writer), mut queue: mpsc::UnboundedReceiver<Outgoing>, server: Arc<str>) {
    let (waiting, mut answered) = (Waiting::default(), false);
    let ended = tokio::select! {
        ended = write_calls(writer, &mut queue, &waiting) => ended,
        ended = read_replies(reader, &waiting, &mut answered) => ended,
    };
    queue.close();
    let why = ended.err().unwrap_or_else(|| io::Error::other("closed"));
    let hint = if answered { "" } else { "; it may require [hbase.kerberos] or [hbase.tls]" };
    let error = Tls::refusal(&server, &why).filter(|_| !answered);
    let error = error.unwrap_or_else(|| {
        System::HBase.unreachable(format!("the connection to HBase at {server} broke: {why}{hint}"))
    });
    for (_, answer) in waiting.into_inner().unwrap() {
        let _ = answer.send(Err(Ended::Broken(error.clone())));
    }
}

async fn write_calls(
    mut socket: Writer,
    queue: &mut mpsc::UnboundedReceiver<Outgoing>,
    waiting: &Waiting,
) -> io::Result<()> {
    while let Some(call) = queue.recv().await {
        if Instant::now() <= call.send_by && !call.answer.is_closed() {
            waiting.lock().unwrap().insert(call.id, call.answer);
            socket.send(&call.head, &call.cells).await?;
        }
    }
    Ok(())
}

async fn read_replies(mut socket: Reader, waiting: &Waiting, answered: &mut bool) -> io::Result<()> {
    loop {
        let mut frame = Bytes::from(socket::read_frame(&mut socket, socket::MOST_REPLY_BYTES).await?);
        let is_first = !std::mem::replace(answered, true);
        let header = ResponseHeader::decode_length_delimited(&mut frame).map_err(io::Error::other)?;
        let mut waiting = waiting.lock().unwrap();
        match header.call_id.and_then(|id| waiting.remove(&id)) {
            Some(answer) => drop(answer.send(Ok((header, frame)))),
            // The server refuses the connection itself. Once it has answered a call, it may have run others too.
            None if is_first && header.exception.is_some() => {
                waiting.drain().for_each(|(_, answer)| drop(answer.send(Ok((header.clone(), Bytes::new())))));
                return Ok(());
            }
            None => return Err(io::Error::other("it answered a call that was not made")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{self, PHONE};
    use crate::proto::ExceptionResponse;
    use futures::FutureExt;

    fn frame(call_id: u32, class: Option<&str>) -> Vec<u8> {
        let exception = class.map(|class| ExceptionResponse {
            exception_class_name: format!("org.apache.hadoop.hbase.{class}"),
            stack_trace: format!("row {PHONE}"),
            ..ExceptionResponse::default()
        });
        let header = ResponseHeader { call_id: Some(call_id), exception };
        socket::framed(&[header.encode_length_delimited_to_vec(), vec![0]].concat())
    }

    /// The headers that the calls 0 and 1 are given, and why the connection ended.
    fn read(stream: &[u8]) -> ([Option<ResponseHeader>; 2], String) {
        let waiting = Waiting::default();
        let answers = [0, 1].map(|id| {
            let (answer, answered) = oneshot::channel();
            waiting.lock().unwrap().insert(id, answer);
            answered
        });
        let ended = read_replies(Box::pin(io::Cursor::new(stream.to_vec())), &waiting, &mut false).now_or_never();
        let headers = answers.map(|mut answered| Some(answered.try_recv().ok()?.ok()?.0));
        (headers, ended.expect("all has arrived").err().map(|why| why.to_string()).unwrap_or_default())
    }

    #[test]
    fn only_a_connection_that_has_answered_nothing_can_say_that_it_ran_nothing() {
        let fatal = frame(u32::MAX, Some("ipc.FatalConnectionException"));
        assert!(matches!(read(&fatal).0, [Some(_), Some(_)]));
        assert!(matches!(read(&[frame(0, None), fatal].concat()).0, [Some(_), None]));
    }

    #[test]
    fn fuzzed_frames_answer_calls_or_end_the_connection() {
        let valid = [
            [frame(1, None), frame(0, Some("RegionTooBusyException"))].concat(),
            frame(u32::MAX, Some("ipc.BadAuthException")),
        ];
        fuzz::run(30_000, &valid, |input| {
            let (headers, why) = read(input);
            for exception in headers.iter().flatten().filter_map(|header| header.exception.as_ref()) {
                assert!(!classify("rs:1", exception, Instant::now()).error.message.contains(PHONE));
            }
            headers.iter().all(Option::is_some).then_some(()).ok_or(why)
        });
    }
}
