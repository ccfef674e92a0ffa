//! Backing up a product, and restoring one.

use std::io;
use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use reqwest::{Body, Method, Response};
use tokio::sync::mpsc;

use super::{CONNECT_TIMEOUT, Client, ClientError, send};
use crate::ledger::ProductId;
use crate::outbound;
use crate::sale::RestoreReport;

/// Enough for a hundred million orders.
const RESTORE_TIMEOUT: Duration = Duration::from_hours(2);

impl Client {
    /// The backup is still to be read from the response.
    pub async fn back_up(&self, id: &ProductId) -> Result<Response, ClientError> {
        send(self.request(Method::GET, &["products", id, "backup"])).await
    }

    /// Sends the sources as they come. An error among them aborts the request, which then changes nothing.
    pub async fn restore(
        &self,
        id: &ProductId,
        accepts_loss: bool,
        mut sources: mpsc::Receiver<io::Result<Vec<u8>>>,
    ) -> Result<RestoreReport, ClientError> {
        let http = outbound::direct_client_for(&self.server).connect_timeout(CONNECT_TIMEOUT).timeout(RESTORE_TIMEOUT);
        let (patient, mut url) = (Self { http: http.build()?, ..self.clone() }, self.url(&["products", id, "restore"]));
        url.query_pairs_mut().append_pair("accept_loss", &accepts_loss.to_string());
        let frames =
            stream::poll_fn(move |context| sources.poll_recv(context)).map_ok(|it| Frame::data(Bytes::from(it)));
        let request = patient.authorized(Method::POST, url).header("content-type", "application/octet-stream");
        Ok(send(request.body(Body::wrap(StreamBody::new(frames)))).await?.json().await?)
    }
}
