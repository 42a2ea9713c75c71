//! The exporter's HTTP server. It takes one request on each connection.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, ALLOW, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::body::Streamed;
use super::connections::Connections;
use super::metrics::Page;

const MAX_REQUEST_BYTES: usize = 8 << 10;
const REQUEST_TIME: Duration = Duration::from_secs(5);
const CONNECTION_TIME: Duration = Duration::from_secs(60);
/// After a failure to accept, such as for lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    page: Mutex<Page>,
    connections: Mutex<Connections>,
}

impl Server {
    /// It serves until the process ends.
    pub fn start(listener: std::net::TcpListener, page: Page) -> io::Result<Arc<Server>> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        let server = Arc::new(Server {
            page: Mutex::new(page),
            connections: Mutex::default(),
        });
        let accepting = Arc::clone(&server).accept(listener);
        let thread = std::thread::Builder::new().name("http".into());
        thread.spawn(move || runtime.block_on(accepting))?;
        Ok(server)
    }

    pub fn show(&self, page: Page) {
        *self.page.lock() = page;
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            // A failure is the client's, and concerns nobody else.
            let task = tokio::spawn(timeout(CONNECTION_TIME, Arc::clone(&self).serve(stream)));
            self.connections.lock().add(task.abort_handle());
            // The tasks run before more are accepted, so a flood cannot evict them unheard.
            tokio::task::yield_now().await;
        }
    }

    async fn serve(self: Arc<Self>, mut stream: TcpStream) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let socket: OwnedFd = stream.as_fd().try_clone_to_owned()?;
        let socket = SockRef::from(&socket);
        let service = service_fn(|request: Request<Incoming>| {
            // HTTP/1.0 has no chunks, so a page that is cut off must end with a reset. With no
            // time to linger every close is one, even when the process is killed.
            let linger = (request.version() == Version::HTTP_10).then_some(Duration::ZERO);
            let response = socket.set_linger(linger).map_err(anyhow::Error::from);
            std::future::ready(response.and_then(|()| Ok(self.respond(&request)?)))
        });
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIME)
            .max_header_size(MAX_REQUEST_BYTES)
            .max_buf_size(MAX_REQUEST_BYTES)
            .keep_alive(false)
            .half_close(true)
            .title_case_headers(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(&mut stream), service)
            .await;
        // hyper has answered a request that it could not parse.
        served.or_else(|error| if error.is_parse() { Ok(()) } else { Err(error) })?;
        socket.set_linger(None)?;
        // Closing with input unread would reset the connection, and could lose the response.
        let _ = socket.shutdown(std::net::Shutdown::Write);
        let mut sink = tokio::io::sink();
        timeout(REQUEST_TIME, tokio::io::copy(&mut stream, &mut sink)).await??;
        Ok(())
    }

    fn respond(
        &self,
        request: &Request<Incoming>,
    ) -> hyper::http::Result<Response<Either<Streamed, String>>> {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let status = match request.uri().path() {
            _ if !is_read => StatusCode::METHOD_NOT_ALLOWED,
            "/metrics" => return Ok(self.metrics(request)?.map(Either::Left)),
            "/" => StatusCode::OK,
            _ => StatusCode::NOT_FOUND,
        };
        let text = "madrigal serves its metrics at /metrics.\n";
        Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "text/plain")
            .header(ALLOW, "GET, HEAD")
            .body(Either::Right(text.into()))
    }

    fn metrics(&self, request: &Request<Incoming>) -> hyper::http::Result<Response<Streamed>> {
        let page = self.page.lock().clone();
        let mut connections = self.connections.lock();
        connections.start_response(tokio::task::id(), page.frame.sweeps, Instant::now());
        let response = Response::builder()
            .header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
            .header(VARY, "Accept-Encoding");
        let offers = request.headers().get_all(ACCEPT_ENCODING).iter();
        let mut codings = offers.flat_map(|offer| offer.to_str().unwrap_or("").split(','));
        if !codings.any(is_gzip) {
            return response.body(Streamed::new(move |out| page.write(out)));
        }
        let compressed = Streamed::new(move |out: &mut dyn Write| {
            let mut encoder = GzEncoder::new(out, Compression::fast());
            page.write(&mut encoder)?;
            encoder.try_finish()
        });
        response.header(CONTENT_ENCODING, "gzip").body(compressed)
    }
}

fn is_gzip(coding: &str) -> bool {
    let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
    let weight = weight.trim().strip_prefix("q=").map(str::parse::<f32>);
    name.trim().eq_ignore_ascii_case("gzip") && weight != Some(Ok(0.0))
}
