//! How long a connection may wait for its next request. hyper has one timeout for the whole wait, but an idle
//! connection must outlive a balancer's, and a head that has begun must end soon. So hyper gets a timer that
//! tells the two apart.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use hyper::rt::{Sleep, Timer};

use super::room::Room;
use super::socket::Usage;

/// From a head's first byte to its last, unless the idle timeout is shorter.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that was used within this time is likely to be used again, so it does not give way.
const IDLE_AFTER: Duration = Duration::from_secs(1);

/// One connection's timer. hyper starts it whenever it begins to wait for a head, and closes the connection if
/// it ends first.
#[derive(Clone)]
pub struct RequestTimer {
    pub room: Arc<Room>,
    pub usage: Arc<Usage>,
    pub idle_timeout: Duration,
}

struct Wait {
    timer: RequestTimer,
    stage: Stage,
    end_of_stage: Pin<Box<tokio::time::Sleep>>,
    idle_until: Instant,
}

enum Stage {
    JustUsed,
    /// With a future that ends when the connection is to give way.
    Idle(Pin<Box<dyn Future<Output = ()> + Send + Sync>>),
    InHead,
}

impl Timer for RequestTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        self.sleep_until(Instant::now() + duration)
    }

    fn sleep_until(&self, idle_until: Instant) -> Pin<Box<dyn Sleep>> {
        let end_of_stage = Box::pin(tokio::time::sleep_until(idle_until.into()));
        let mut wait = Wait { timer: self.clone(), stage: Stage::JustUsed, end_of_stage, idle_until };
        wait.begin(idle_until);
        Box::pin(wait)
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn Sleep>>, idle_until: Instant) {
        sleep.as_mut().downcast_mut_pin::<Wait>().expect("this timer made it").begin(idle_until);
    }
}

impl Wait {
    fn begin(&mut self, idle_until: Instant) {
        self.idle_until = idle_until;
        self.timer.usage.has_read.store(false, Relaxed);
        self.enter(Stage::JustUsed, idle_until - self.timer.idle_timeout.saturating_sub(IDLE_AFTER));
    }

    fn enter(&mut self, stage: Stage, until: Instant) {
        self.stage = stage;
        self.end_of_stage.as_mut().reset(until.into());
    }
}

impl Sleep for Wait {}

impl Future for Wait {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let wait = self.get_mut();
        if wait.timer.usage.has_read.load(Relaxed) && !matches!(wait.stage, Stage::InHead) {
            wait.enter(Stage::InHead, Instant::now() + HEAD_TIMEOUT.min(wait.timer.idle_timeout));
        }
        if let Stage::JustUsed = wait.stage {
            ready!(wait.end_of_stage.as_mut().poll(context));
            let needed = Arc::clone(&wait.timer.room).until_needed(wait.timer.usage.has_share.load(Relaxed));
            wait.enter(Stage::Idle(Box::pin(needed)), wait.idle_until);
        }
        if let Stage::Idle(needed) = &mut wait.stage
            && needed.as_mut().poll(context).is_ready()
        {
            return Poll::Ready(());
        }
        wait.end_of_stage.as_mut().poll(context)
    }
}
