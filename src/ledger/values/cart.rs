//! What a caller asks for, by the variants' names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Invalid, Quantity, Units, VariantId, VariantIndex, Variants};

const MOST_ITEMS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Item {
    pub variant: VariantId,
    /// 1 if absent.
    pub quantity: Option<Quantity>,
}

#[derive(Clone, Debug)]
pub enum Cart {
    /// One variant, or a product that has none.
    Single(Option<VariantId>, Quantity),
    Items(Vec<Item>),
}

impl Cart {
    /// From a request's fields.
    pub fn new(
        variant: Option<VariantId>,
        quantity: Option<Quantity>,
        items: Option<Vec<Item>>,
    ) -> Result<Self, Invalid> {
        match items {
            None => Ok(Self::Single(variant, quantity.unwrap_or(Quantity::MIN))),
            Some(_) if variant.is_some() || quantity.is_some() => {
                Err(Invalid::new("items: cannot be sent beside `variant` or `quantity`"))
            }
            Some(items) if (1..=MOST_ITEMS).contains(&items.len()) => Ok(Self::Items(items)),
            Some(items) => Err(Invalid(format!("items: an order has 1 to {MOST_ITEMS}, not {}", items.len()))),
        }
    }

    /// Items that name one variant are added up. The inner error is the first name that is not in the list, or that is
    /// of a hidden variant which the caller may not name.
    pub fn units(
        &self,
        variants: &Variants,
        may_name_hidden: impl Fn(VariantIndex) -> bool,
    ) -> Result<Result<Units, &VariantId>, Invalid> {
        let may_be_named = |index: &VariantIndex| !variants.is_staff_only(*index) || may_name_hidden(*index);
        let count = |id, quantity: Quantity| {
            variants.index_of(id).filter(may_be_named).map(|it| (it, quantity.get())).ok_or(id)
        };
        let units = match (self, variants.are_absent()) {
            (Self::Single(None, quantity), true) => Ok(Units::of(0, quantity.get())),
            (Self::Single(None, _), false) => return Err(Invalid::new("the product has variants, so name one")),
            (_, true) => return Err(Invalid::new("the product has no variants, so name none")),
            (Self::Single(Some(id), quantity), _) => [count(id, *quantity)].into_iter().collect(),
            (Self::Items(items), _) => {
                items.iter().map(|item| count(&item.variant, item.quantity.unwrap_or(Quantity::MIN))).collect()
            }
        };
        if units.as_ref().is_ok_and(|units| units.iter().any(|(_, count)| count > Quantity::MAX.get())) {
            return Err(Invalid(format!("items: those of one variant add up to more than {}", Quantity::MAX.get())));
        }
        Ok(units)
    }
}
