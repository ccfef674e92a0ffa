//! Reads into the outbox each feed that the lookout finds news in.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::convert::Infallible;
use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use tokio::time::{Instant, sleep};

use super::courier::Post;
use super::message::{EventType, message_of};
use crate::ledger::ProductId;
use crate::sale::sinks::{Lookout, Round, Sighting};
use crate::sale::{Cursor, EventPage, SaleError, Sales};
use crate::sink::{FAILURE_PAUSE, LISTENING_INTERVAL, Outage};

const PAGE: usize = 500;
const READS_AT_ONCE: usize = 8;

pub struct Reader<'a> {
    sales: &'a Sales,
    types: &'a [EventType],
    post: &'a Post,
    /// The products that wait for their turn to be read.
    queue: VecDeque<ProductId>,
    /// Those, and the ones that are being read.
    behind: HashSet<ProductId>,
    /// The products whose last read failed, and when.
    failing: BTreeMap<ProductId, (Instant, Outage)>,
    /// The products that a deletion waited for at the last look.
    awaited: HashSet<ProductId>,
    catalog_outage: Outage,
    couriers: FuturesUnordered<BoxFuture<'a, ()>>,
}

enum Read {
    Page(EventPage),
    /// `was_deleted` is false if the product is only absent, and so may come back.
    Gone {
        was_deleted: bool,
    },
}

impl<'a> Reader<'a> {
    /// Dropping it stops the deliveries too.
    pub fn new(sales: &'a Sales, types: &'a [EventType], post: &'a Post) -> Self {
        let outbox = post.outbox.lock();
        post.progress.lag.set_undelivered(outbox.events as u64);
        let couriers = outbox.orders().into_iter().map(|order| post.deliver_all(order).boxed()).collect();
        let (queue, behind, failing, awaited, catalog_outage) = Default::default();
        Self { sales, types, post, queue, behind, failing, awaited, catalog_outage, couriers }
    }

    pub async fn run(mut self) -> Infallible {
        let look = async |mut lookout: Lookout| {
            sleep(LISTENING_INTERVAL).await;
            lookout.listen().await;
            Some((lookout.look().await, lookout))
        };
        let known = self.post.outbox.lock().cursors.keys().cloned().collect();
        let (mut rounds, mut reads) =
            (pin!(stream::unfold(self.sales.sinks().lookout(known), look)), FuturesUnordered::new());
        loop {
            while reads.len() < READS_AT_ONCE
                && self.post.outbox.lock().has_room()
                && let Some(product) = self.queue.pop_front()
            {
                let (sales, after) = (self.sales, self.post.outbox.lock().cursors.get(&product).cloned());
                reads.push(async move { (read(sales, &product, after).await, product) });
            }
            tokio::select! {
                biased;
                Some(round) = rounds.next() => self.note(round),
                Some((read, product)) = reads.next() => self.take(product, read),
                // Its order's messages have left room to read more.
                Some(()) = self.couriers.next() => {}
            }
        }
    }

    fn note(&mut self, Round { sightings, trouble }: Round) {
        let (post, lag) = (self.post, &self.post.progress.lag);
        self.awaited = sightings.iter().filter(|it| it.is_awaited).map(|it| it.product.clone()).collect();
        for Sighting { product, end, .. } in sightings {
            let outbox = post.outbox.lock();
            let cursor = outbox.cursors.get(&product);
            if self.failing.contains_key(&product) {
                continue;
            }
            lag.set_unread(&product, end.as_ref().map(|end| end.events_after(cursor)));
            if !end.is_some_and(|end| end.is_reached_by(cursor)) {
                self.enqueue(product);
            }
        }
        let rested = self.failing.iter().filter(|(_, (failed_at, _))| failed_at.elapsed() >= FAILURE_PAUSE);
        rested.map(|(product, _)| product.clone()).collect::<Vec<_>>().into_iter().for_each(|it| self.enqueue(it));

        lag.note_look(trouble.is_none());
        match trouble {
            Some(error) => {
                post.progress.failures.increment(1);
                self.catalog_outage.warn(format!("cannot list the products: {error}"));
            }
            None => self.catalog_outage = Outage::default(),
        }
        if !self.awaited.is_empty() {
            post.save_now.notify_one();
        }
    }

    fn enqueue(&mut self, product: ProductId) {
        if self.behind.insert(product.clone()) {
            self.queue.push_back(product);
        }
    }

    fn take(&mut self, product: ProductId, read: Result<Read, SaleError>) {
        let (post, lag) = (self.post, &self.post.progress.lag);
        self.behind.remove(&product);
        let outage = self.failing.remove(&product).map(|(_, outage)| outage);
        match read {
            Ok(Read::Page(page)) => {
                let mut outbox = post.outbox.lock();
                for event in page.events.iter().filter(|event| self.types.contains(&EventType::of(event))) {
                    if outbox.add(message_of(event)) {
                        self.couriers.push(post.deliver_all(event.order.order_id).boxed());
                    }
                }
                outbox.move_cursor(&product, page.next.parse().ok());
                lag.set_undelivered(outbox.events as u64);
                lag.set_unread(&product, page.lag());
                if self.awaited.contains(&product) {
                    post.save_now.notify_one();
                }
                if page.lag() != Some(0) {
                    self.enqueue(product);
                }
            }
            Ok(Read::Gone { was_deleted }) => {
                lag.set_unread(&product, Some(0));
                if was_deleted {
                    post.outbox.lock().move_cursor(&product, None);
                }
            }
            Err(error) => {
                let mut outage = outage.unwrap_or_default();
                outage.warn(format!("the events of product {:?} cannot be read: {error}", &*product));
                post.progress.failures.increment(1);
                lag.set_unread(&product, None);
                self.failing.insert(product, (Instant::now(), outage));
            }
        }
    }
}

async fn read(sales: &Sales, product: &ProductId, after: Option<Cursor>) -> Result<Read, SaleError> {
    let page = match sales.events(product, after.as_ref(), PAGE).await {
        // The product was restored, or deleted and made again.
        Err(SaleError::CursorInvalid(_)) => sales.events(product, None, PAGE).await,
        page => page,
    };
    match (page, after) {
        (Err(SaleError::ProductNotFound(_)), None) => Ok(Read::Gone { was_deleted: false }),
        (Err(SaleError::ProductNotFound(_)), Some(after)) => {
            Ok(Read::Gone { was_deleted: sales.sinks().was_deleted(after.creation()).await? })
        }
        (page, _) => page.map(Read::Page),
    }
}
