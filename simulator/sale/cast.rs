//! Who takes part in one run. Each run leaves most things out, so that what is left happens often enough to collide.

use super::Product;
use crate::dice;
use crate::world::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Buy,
    Retry,
    Cancel,
    Confirm,
    Amend,
    LookUp,
    ListOrders,
}

#[derive(Debug)]
pub struct Cast {
    pub shoppers: usize,
    /// What they do. A deed that is listed more often is done more often.
    pub deeds: Vec<Deed>,
    /// Between one person's requests, in ms.
    pub most_pause: u64,
    /// The chance that a buyer has never bought before.
    pub newcomers: f64,
    /// The chance that a buyer has priority.
    pub priority: f64,
    /// The chance that a caller hangs up without waiting for the answer.
    pub impatience: f64,
    /// The chance that a shopper turns to an order only after a second, when its hold may have ended.
    pub dawdling: f64,
    /// The chance that a shopper sends a request twice at once.
    pub twins: f64,
    /// The chance that a shopper repeats a request until its answer is final.
    pub persistence: f64,
    /// As behind a balancer that fails over. The other instances then know only what Redis tells them.
    pub calls_one_instance: bool,
    pub has_webhooks: bool,
    pub starts_over: bool,
    pub changes_rules: bool,
    pub restocks: bool,
    pub inspects: bool,
    /// How long the admin waits before creating the product, and the shoppers before coming. In ms.
    pub admin_delay: u64,
    pub crowd_delay: u64,
    /// The limit is lowered at the end, and raised only once no instance looks at the line any more.
    pub lets_the_line_rest: bool,
    /// Users who are blocked at the start, and never come.
    pub idle_bots: usize,
    /// The sinks are down from before the crowd comes until the end.
    pub stops_its_sinks: bool,
    /// A user who enters the line again while holding an order, and then gives that order up.
    pub has_a_regular: bool,
}

impl Cast {
    pub fn draw() -> Self {
        use Deed::*;
        let weights: [(Deed, &[usize]); 7] = [
            (Buy, &[3, 6]),
            (Retry, &[0, 1, 3]),
            (Cancel, &[0, 2, 4, 6]),
            (Confirm, &[0, 1, 4]),
            (Amend, &[0, 0, 2, 6]),
            (LookUp, &[0, 1]),
            (ListOrders, &[0, 0, 1]),
        ];
        let (shoppers, most_pause) = dice::pick(&[(2, 100), (3, 100), (3, 250), (5, 250), (5, 500), (6, 1_500)]);
        let has_webhooks = dice::chance(0.15);
        Self {
            shoppers,
            deeds: weights.into_iter().flat_map(|(deed, weights)| vec![deed; dice::pick(weights)]).collect(),
            most_pause,
            newcomers: dice::pick(&[0.0, 0.5, 1.0, 1.0]),
            priority: dice::pick(&[0.0, 0.15, 0.5]),
            impatience: dice::pick(&[0.0, 0.0, 0.15, 0.4]),
            dawdling: dice::pick(&[0.0, 0.0, 0.3, 1.0]),
            twins: dice::pick(&[0.0, 0.0, 0.5]),
            persistence: dice::pick(&[0.0, 0.4, 0.8]),
            calls_one_instance: dice::chance(0.08),
            has_webhooks,
            starts_over: dice::chance(if has_webhooks { 0.8 } else { 0.2 }),
            changes_rules: dice::chance(0.35),
            restocks: dice::chance(0.4),
            inspects: dice::chance(0.4),
            admin_delay: 0,
            crowd_delay: 0,
            lets_the_line_rest: false,
            idle_bots: 0,
            stops_its_sinks: false,
            has_a_regular: false,
        }
    }

    /// Whether the shoppers crowd one creation of the product.
    pub fn is_busy(&self) -> bool {
        self.most_pause <= 250 && !self.starts_over
    }

    pub fn often(&self, deed: Deed) -> bool {
        self.deeds.iter().filter(|own| **own == deed).count() >= 4
    }

    /// The kinds of message to aim at, from those that this cast makes the instances send.
    pub fn aim(&self, product: &Product) -> Vec<Kind> {
        use Kind::*;
        let choices: [(&[Kind], bool); 13] = [
            (&[Commit], true),
            (&[LockAndRead, Commit], true),
            (&[Guess], product.batch > 1),
            (&[Guess], product.batch > 1),
            (&[Read], true),
            (&[Summary], product.segments > 1),
            (&[Commit, Summary], product.segments > 1),
            (&[Survey], product.has_line()),
            (&[SetRules], self.changes_rules || product.has_line()),
            (&[SwapRecord], self.changes_rules || self.starts_over),
            (&[Create], self.starts_over),
            (&[FindRecord], self.starts_over),
            (&[SavePlace], self.has_webhooks),
        ];
        let sent: Vec<&[Kind]> = choices.into_iter().filter(|(_, is_sent)| *is_sent).map(|(kinds, _)| kinds).collect();
        dice::pick(&sent).into()
    }
}
