//! As much of HTTP as a scrape needs: one request on each connection, on a thread of its own.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::guests::Guests;
use super::metrics::Page;
use super::stream::{Chunks, Timed};

const MAX_REQUEST_BYTES: usize = 8 << 10;
const MAX_HEADERS: usize = 100;
const REQUEST_TIME: Duration = Duration::from_secs(5);
const RESPONSE_TIME: Duration = Duration::from_secs(60);
/// After a failure to accept, such as for lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    page: Mutex<Page>,
    guests: Guests,
}

/// What a request asks for.
struct Wish {
    resource: Resource,
    has_body: bool,
    takes_chunks: bool,
    takes_gzip: bool,
}

enum Resource {
    Metrics,
    /// A status, and a line of text.
    Other(&'static str, &'static str),
}

impl Server {
    /// It serves until the process ends.
    pub fn start(listener: TcpListener, page: Page) -> io::Result<Arc<Server>> {
        let server = Arc::new(Server {
            page: Mutex::new(page),
            guests: Guests::default(),
        });
        let shared = Arc::clone(&server);
        thread::Builder::new().name("http".into()).spawn(move || {
            for stream in listener.incoming() {
                if stream.and_then(|stream| shared.welcome(stream)).is_err() {
                    thread::sleep(ACCEPT_PAUSE);
                }
            }
        })?;
        Ok(server)
    }

    pub fn show(&self, page: Page) {
        *self.page.lock().unwrap_or_else(PoisonError::into_inner) = page;
    }

    fn welcome(self: &Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let (server, stream) = (Arc::clone(self), Arc::new(stream));
        let own = Arc::clone(&stream);
        self.guests.admit(&stream);
        let spawned = thread::Builder::new().spawn(move || {
            // A failure is the client's, and concerns nobody else.
            _ = server.converse(&own);
            server.guests.leave(&own);
        });
        spawned
            .map(drop)
            .inspect_err(|_| self.guests.leave(&stream))
    }

    fn converse(&self, stream: &Arc<TcpStream>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let wish = read_wish(&mut Timed::new(stream, REQUEST_TIME))?;
        let mut out = Timed::new(stream, RESPONSE_TIME);
        match wish.resource {
            Resource::Metrics => {
                let page = self
                    .page
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone();
                self.guests
                    .begin_reading(stream, page.frame.sweeps, Instant::now());
                send_metrics(&page, &wish, out)?;
            }
            Resource::Other(status, text) => {
                let (length, body) = (text.len(), if wish.has_body { text } else { "" });
                let response = format!(
                    "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
                     Allow: GET, HEAD\r\nConnection: close\r\n\r\n{body}"
                );
                out.write_all(response.as_bytes())?;
            }
        }
        // Closing with input unread would reset the connection, and could lose the response.
        stream.shutdown(Shutdown::Write)?;
        let mut rest = Timed::new(stream, REQUEST_TIME).take(1 << 20);
        io::copy(&mut rest, &mut io::sink()).map(drop)
    }
}

fn read_wish(input: &mut impl Read) -> io::Result<Wish> {
    let refusal = |status, text| Wish {
        resource: Resource::Other(status, text),
        has_body: true,
        takes_chunks: false,
        takes_gzip: false,
    };
    let (mut bytes, mut length) = ([0; MAX_REQUEST_BYTES], 0);
    while length < bytes.len() {
        match input.read(&mut bytes[length..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => length += count,
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..length]) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => return Ok(wish_of(&request)),
            Err(httparse::Error::TooManyHeaders) => break,
            Err(_) => {
                return Ok(refusal(
                    "400 Bad Request",
                    "This is not an HTTP/1 request.\n",
                ));
            }
        }
    }
    Ok(refusal(
        "431 Request Header Fields Too Large",
        "A request has at most 8 KiB and 100 headers.\n",
    ))
}

fn wish_of(request: &httparse::Request) -> Wish {
    const POINTER: &str = "madrigal serves its metrics at /metrics.\n";
    let path = request.path.and_then(|path| path.split('?').next());
    let resource = match (request.method, path) {
        (Some("GET" | "HEAD"), Some("/metrics")) => Resource::Metrics,
        (Some("GET" | "HEAD"), Some("/")) => Resource::Other("200 OK", POINTER),
        (Some("GET" | "HEAD"), _) => Resource::Other("404 Not Found", POINTER),
        _ => Resource::Other("405 Method Not Allowed", POINTER),
    };
    let headers = request.headers.iter();
    let offers = headers.filter(|header| header.name.eq_ignore_ascii_case("accept-encoding"));
    let mut codings = offers.flat_map(|it| str::from_utf8(it.value).unwrap_or("").split(','));
    Wish {
        resource,
        has_body: request.method != Some("HEAD"),
        takes_chunks: request.version == Some(1),
        takes_gzip: codings.any(is_gzip),
    }
}

fn is_gzip(coding: &str) -> bool {
    let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
    let weight = weight.trim().strip_prefix("q=").map(str::parse::<f32>);
    name.trim().eq_ignore_ascii_case("gzip") && weight != Some(Ok(0.0))
}

fn send_metrics(page: &Page, wish: &Wish, mut out: Timed) -> io::Result<()> {
    let line = |is_wanted, line| if is_wanted { line } else { "" };
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         {}{}Vary: Accept-Encoding\r\nConnection: close\r\n\r\n",
        line(wish.takes_chunks, "Transfer-Encoding: chunked\r\n"),
        line(wish.takes_gzip, "Content-Encoding: gzip\r\n"),
    );
    out.write_all(head.as_bytes())?;
    let send = |out: &mut dyn Write| {
        if !wish.takes_gzip {
            return page.write(out);
        }
        let mut packer = GzEncoder::new(out, Compression::fast());
        page.write(&mut packer)?;
        packer.try_finish()
    };
    match (wish.has_body, wish.takes_chunks) {
        (false, _) => Ok(()),
        (true, false) => send(&mut out),
        (true, true) => {
            let mut chunks = Chunks(out);
            send(&mut chunks)?;
            chunks.finish()
        }
    }
}
