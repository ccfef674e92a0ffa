//! The segments that a restore writes. Only their counters and one page of orders are in memory.

use std::sync::Arc;

use redis::Value;

use super::rows::{SavedOrder, SavedRestock};
use crate::ledger::{
    self, CountersByVariant, FIRST_POOL, Invalid, Mark, Order, PoolId, Reads, RestockKey, Restocks, RuleChange, Rules,
    SegmentIndex, Snapshot, Stock, StockIndex, Units, VariantChange, VariantId, VariantIndex, Writes,
};
use crate::sale::error::SaleError;
use crate::sale::resources::Resources;
use crate::sale::segment::{PAGE, Step, Stored};
use crate::sale::terms::{Blueprint, KnownRules};
use crate::sale::views::Added;
use crate::store::Ack;

pub struct Staging {
    pub blueprint: Arc<Blueprint>,
    pub rules: Rules,
    /// Since this was last reset.
    pub added: Added,
    /// The first variant that only the orders knew of. No source says which pools it used.
    pub first_unknown_variant: Option<VariantId>,
    segments: Vec<Staged>,
    /// Orders that are still to be merged, and the one segment that they are of.
    page: (SegmentIndex, Vec<Order>),
    resources: Arc<Resources>,
}

struct Staged {
    stored: Stored,
    steps: u64,
    /// What its orders count.
    counters: CountersByVariant,
    restocks: Restocks,
    /// How far each source has the segment.
    sources: Vec<Mark>,
}

impl Staging {
    pub async fn begin(blueprint: Arc<Blueprint>, rules: Rules, resources: &Arc<Resources>) -> Result<Self, SaleError> {
        let mut segments = Vec::new();
        for stored in Stored::all(&blueprint, &KnownRules::new(&rules), resources) {
            stored.stage(0, Step::Begin(&rules)).await?;
            let (counters, restocks, sources) = Default::default();
            segments.push(Staged { stored, steps: 1, counters, restocks, sources });
        }
        Ok(Self {
            blueprint,
            rules,
            added: Added::default(),
            first_unknown_variant: None,
            segments,
            page: Default::default(),
            resources: Arc::clone(resources),
        })
    }

    pub fn note_source(&mut self, index: SegmentIndex, mark: Mark) {
        self.segments.get_mut(usize::from(index)).into_iter().for_each(|segment| segment.sources.push(mark.clone()));
    }

    pub fn sources_of(&self, index: SegmentIndex) -> &[Mark] {
        self.segments.get(usize::from(index)).map_or(&[], |segment| &segment.sources)
    }

    pub async fn add_saved_order(&mut self, saved: SavedOrder) -> Result<(), SaleError> {
        let index = saved.order_id.segment;
        if index != self.blueprint.home_of(&saved.user_id) {
            return Err(Invalid::new("order_id: it is not an order of this user_id").into());
        }
        let units = match &saved.items[..] {
            [] => Units::of(self.index_of(None)?, saved.quantity),
            items => items
                .iter()
                .map(|it| Ok((self.index_of(Some(&it.variant))?, it.quantity)))
                .collect::<Result<_, Invalid>>()?,
        };
        self.add_order(index, saved.into_order(units, self.rules.line.is_some())?).await
    }

    pub async fn add_order(&mut self, index: SegmentIndex, order: Order) -> Result<(), SaleError> {
        if self.page.0 != index || self.page.1.len() == PAGE {
            self.merge_the_page().await?;
        }
        order.units.variants().try_for_each(|variant| self.name_up_to(variant))?;
        self.page.0 = index;
        self.page.1.push(order);
        Ok(())
    }

    pub fn add_saved_restock(
        &mut self,
        SavedRestock { segment, key, variant, pool, quantity }: SavedRestock,
    ) -> Result<(), Invalid> {
        let is_in_range = usize::from(segment) < self.segments.len() && Stock::new(quantity.unsigned_abs()).is_some();
        let key = u128::from_str_radix(&key, 16)
            .ok()
            .filter(|_| is_in_range)
            .ok_or(Invalid::new("it is no restock of this product"))?;
        let variant = if let Some(pool) = &pool { self.index_of_pool(pool)? } else { self.index_of(variant.as_ref())? };
        self.add_restock(segment, RestockKey(key), (variant, quantity))
    }

    pub fn add_restock(
        &mut self,
        index: SegmentIndex,
        key: RestockKey,
        restock: (VariantIndex, i64),
    ) -> Result<(), Invalid> {
        self.added.restocks += u64::from(self.segments[usize::from(index)].restocks.insert(key, restock).is_none());
        self.name_up_to(restock.0)
    }

    /// A segment knows its variants only by their indexes, and Redis may have lost the rules that named the last ones.
    fn name_up_to(&mut self, variant: VariantIndex) -> Result<(), Invalid> {
        let (era, valid) = (self.blueprint.era, "it is a valid id");
        if variant >= FIRST_POOL {
            let mut unnamed = FIRST_POOL + self.rules.pools.iter().len() as StockIndex..=variant;
            return unnamed
                .try_for_each(|it| self.index_of_pool(&format!("unnamed-{era}-{it}").parse().expect(valid)).map(drop));
        }
        let mut unnamed = self.rules.variants.indexes().end..=variant;
        unnamed.try_for_each(|it| self.index_of(Some(&format!("unnamed-{era}-{it}").parse().expect(valid))).map(drop))
    }

    /// A pool that only the restocks know of is added.
    fn index_of_pool(&mut self, id: &PoolId) -> Result<StockIndex, Invalid> {
        self.rules.pools = self.rules.pools.with([id].into_iter())?;
        self.rules.check_goods(self.segments.len())?;
        Ok(self.rules.pools.index_of(id).expect("it is there by now"))
    }

    /// A variant that only the orders know of is added.
    fn index_of(&mut self, id: Option<&VariantId>) -> Result<VariantIndex, Invalid> {
        let has_none = self.rules.variants.are_absent();
        let Some(id) = id else { return has_none.then_some(0).ok_or(Invalid::new("it names no variant")) };
        if self.rules.variants.index_of(id).is_none() {
            let change = RuleChange { variants: Some(vec![VariantChange::of(id.clone())]), ..RuleChange::default() };
            self.rules = self.rules.changed(&change, self.segments.len())?;
            self.first_unknown_variant.get_or_insert_with(|| id.clone());
        }
        Ok(self.rules.variants.index_of(id).expect("it is there by now"))
    }

    pub async fn merge_the_page(&mut self) -> Result<(), SaleError> {
        let (segment, orders) = (&mut self.segments[usize::from(self.page.0)], std::mem::take(&mut self.page.1));
        if orders.is_empty() {
            return Ok(());
        }
        let (keys, users) = orders.iter().map(|order| (order.key, order.user.clone())).unzip();
        let reads = Reads { orders: keys, users, ..Reads::default() };
        let reply: Value = self.resources.store.run(segment.stored.unguarded_read_call(&reads), Ack::Primary).await?;
        let snapshot = segment.stored.snapshot_of(&reads, reply, Ack::Primary)?;
        self.rules.stock_indexes().for_each(|variant| _ = segment.counters.entry(variant).or_default());

        let (rules, counters) = (self.rules.clone(), std::mem::take(&mut segment.counters));
        let mut writes = ledger::merge(Snapshot { rules, counters, ..snapshot }, orders);
        segment.counters = std::mem::take(&mut writes.counters);
        let new_orders = writes.events.iter().filter(|event| event.kind.is_first()).count() as u64;
        self.added.orders += new_orders;
        self.added.changes += writes.events.len() as u64 - new_orders;
        segment.take_step(Step::Page(&writes)).await
    }

    /// Stores the stock, and keeps the keys. Returns the units by which the total had to rise.
    pub async fn end(&mut self) -> Result<Units, SaleError> {
        let parts = |segment: &mut Staged| {
            self.rules.stock_indexes().for_each(|variant| _ = segment.counters.entry(variant).or_default());
            (std::mem::take(&mut segment.counters), std::mem::take(&mut segment.restocks))
        };
        let parts = self.segments.iter_mut().map(parts).collect();
        let (stocks, raised) =
            ledger::settle(&self.blueprint.settings, &self.rules.variants, self.blueprint.era, parts);
        for (segment, mut stock) in self.segments.iter_mut().zip(stocks) {
            let restocks = std::mem::take(&mut stock.restocks);
            for page in restocks.chunks(PAGE) {
                segment.take_step(Step::Page(&Writes { restocks: page.to_vec(), ..Writes::default() })).await?;
            }
            segment.take_step(Step::End(&stock, &self.rules, restocks.len())).await?;
        }
        Ok(raised)
    }
}

impl Staged {
    async fn take_step(&mut self, step: Step<'_>) -> Result<(), SaleError> {
        self.stored.stage(self.steps, step).await.map(|()| self.steps += 1)
    }
}
