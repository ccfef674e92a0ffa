//! A restock counts once, however its answers are lost.

use std::time::Duration;

use anyhow::Result;
use uuid::Uuid;

use super::failure::explain;
use crate::cli::signals::stop_requested;
use crate::client::{Client, ClientError};
use crate::http::{Code, Problem, RestockBody};
use crate::ledger::ProductId;
use crate::sale::ProductView;

const ATTEMPTS: u32 = 4;
/// The service's `Retry-After`.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub async fn run(client: &Client, id: &ProductId, body: RestockBody) -> Result<ProductView> {
    let key = body.idempotency_key.map_or_else(|| Uuid::new_v4().simple().to_string().parse(), Ok)?;
    let body = RestockBody { idempotency_key: Some(key.clone()), ..body };
    let mut is_in_doubt = false;
    let attempts = async {
        let mut attempt = 1;
        loop {
            let error = match client.restock(id, &body).await {
                Ok(product) => return Ok(product),
                Err(error) => error,
            };
            is_in_doubt = leaves_doubt(&error, is_in_doubt);
            if attempt == ATTEMPTS || !is_worth_retrying(&error, is_in_doubt) {
                return Err((explain(error), is_in_doubt));
            }
            tracing::warn!("trying again: {:#}", explain(error));
            tokio::time::sleep(RETRY_PAUSE).await;
            attempt += 1;
        }
    };
    let outcome = tokio::select! {
        outcome = attempts => outcome,
        () = stop_requested()? => Err((anyhow::anyhow!("interrupted"), true)),
    };
    outcome.map_err(|(error, is_in_doubt)| match is_in_doubt {
        true => error
            .context(format!("the restock may have happened; repeat it with --idempotency-key {key} to count it once")),
        false => error,
    })
}

/// Only a 2xx or a 409 settles an earlier doubt.
fn leaves_doubt(error: &ClientError, was_in_doubt: bool) -> bool {
    match error {
        ClientError::Refused(problem) => {
            problem.code == Code::OutcomeUnknown || (was_in_doubt && problem.status != 409)
        }
        ClientError::Redirected(_) => was_in_doubt,
        ClientError::Transport(error) => {
            was_in_doubt || !(error.is_connect() || error.status().is_some_and(|status| status.is_client_error()))
        }
    }
}

fn is_worth_retrying(error: &ClientError, is_in_doubt: bool) -> bool {
    match error {
        ClientError::Refused(problem) => Problem::is_retryable(problem.code.status()),
        ClientError::Transport(_) | ClientError::Redirected(_) => is_in_doubt,
    }
}
