//! The routes of the sinks.

use reqwest::Method;

use super::{Client, ClientError, send};
use crate::http::SinkList;
use crate::sale::sinks::SinkId;

impl Client {
    pub async fn sinks(&self) -> Result<SinkList, ClientError> {
        Ok(send(self.request(Method::GET, &["sinks"])).await?.json().await?)
    }

    pub async fn forget_sink(&self, id: &SinkId) -> Result<(), ClientError> {
        send(self.request(Method::DELETE, &["sinks", id.as_str()])).await.map(drop)
    }
}
