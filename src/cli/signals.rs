use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Completes at Ctrl-C or SIGTERM. From this call on, neither kills the process.
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
