//! Why a request of the sale fails.

use crate::ledger::{Breach, HaltCause, Invalid, PoolId, ProductId, Refusal, SegmentIndex, VariantId};
use crate::store::StoreError;
use crate::threads::RuntimeGone;

/// Follows the damage that a read of a halted product met.
pub const AND_HALTED: &str = ", and the product is halted until it is restored";

/// Only [`SaleError::OutcomeUnknown`] leaves open whether the request did anything.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SaleError {
    #[error("there is no product `{0}`")]
    ProductNotFound(ProductId),
    #[error("the cursor cannot be used: {0}; omit `after` to start again")]
    CursorInvalid(&'static str),
    #[error("product `{0}` exists with other settings; a new sale needs a new id")]
    ProductExists(ProductId),
    #[error("product `{0}` has had orders; add ?force=true to erase them with it")]
    ProductHasOrders(ProductId),
    #[error(
        "nothing is erased, as the product's events have not all been taken by {0}; try again once it has caught up, \
         forget it if it is gone for good, or add ?discard_events=true"
    )]
    SinkBehind(String),
    #[error("there is no such sink")]
    SinkNotFound,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("variant `{0}`: {1}")]
    RefusedForVariant(VariantId, Refusal),
    #[error("{}pool `{pool}`: {refusal}", variant.as_ref().map(|it| format!("variant `{it}`, by its ")).unwrap_or_default())]
    RefusedForPool { pool: PoolId, variant: Option<VariantId>, refusal: Refusal },
    #[error("the product has no pool `{0}`")]
    PoolNotFound(PoolId),
    #[error("the product has no variant `{0}`")]
    VariantNotFound(VariantId),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    Busy(&'static str),
    #[error("{0}")]
    Unavailable(String),
    #[error("segment {segment} of product `{product}` is missing from Redis{}", if *.is_halted { AND_HALTED } else { "" })]
    SegmentMissing { product: ProductId, segment: SegmentIndex, is_halted: bool },
    /// Until the product has been healed or halted.
    #[error("Redis has lost writes of product `{0}`, and the instances try to put them back")]
    Forgotten(ProductId),
    #[error("the product is halted, since {0}; `seckill product restore` makes it whole")]
    Halted(HaltCause),
    #[error("product `{0}` is not halted, and only a halted or an absent product can be restored")]
    NotHalted(ProductId),
    #[error(
        "nothing is restored, since orders or restocks may still be missing: {0}; add a source, or ?accept_loss=true"
    )]
    SourcesFallShort(String),
    #[error("stored data cannot be read: {0}")]
    Unreadable(String),
    #[error("the numbers of segment {segment} do not add up, so it changes nothing; run the audit: {breach}")]
    Unbalanced { segment: SegmentIndex, breach: Breach },
    #[error("the request may or may not have taken effect, so repeat it: {0}")]
    OutcomeUnknown(String),
}

impl SaleError {
    pub const ORDER_NOT_FOUND: Self = Self::Refused(Refusal::OrderNotFound);
    pub const QUEUE_FULL: Self = Self::Busy("too many requests are waiting");
    pub const TOO_LATE: Self = Self::Busy("the request would not be served within the request timeout");

    /// Once a request has written something, a failure no longer means that it did nothing.
    pub(super) fn after_a_write(self) -> Self {
        match self {
            Self::Busy(_)
            | Self::Unavailable(_)
            | Self::SegmentMissing { .. }
            | Self::Forgotten(_)
            | Self::Halted(_)
            | Self::Unreadable(_)
            | Self::Unbalanced { .. } => Self::OutcomeUnknown(self.to_string()),
            other => other,
        }
    }

    /// Whether it judges what was asked for, and is no failure of the service.
    pub(super) fn is_a_refusal(&self) -> bool {
        matches!(
            self,
            Self::Refused(_)
                | Self::RefusedForVariant(..)
                | Self::RefusedForPool { .. }
                | Self::VariantNotFound(_)
                | Self::Invalid(_)
        )
    }

    /// Whether Redis answered, and the data is gone or damaged. Asking again will not help.
    pub(super) fn is_damage(&self) -> bool {
        matches!(self, Self::SegmentMissing { .. } | Self::Unreadable(_))
    }

    /// Whether Redis answered, and lacks the data for now or for good.
    pub(super) fn is_loss(&self) -> bool {
        self.is_damage() || matches!(self, Self::Forgotten(_))
    }

    pub(super) fn of_write(error: StoreError) -> Self {
        match error {
            StoreError::NotApplied(_) => error.into(),
            StoreError::Unknown(_) => Self::OutcomeUnknown(error.to_string()),
        }
    }
}

/// For reads, which did nothing however they failed. Writes use [`SaleError::of_write`].
impl From<StoreError> for SaleError {
    fn from(error: StoreError) -> Self {
        if error.is_wrong_type() { Self::Unreadable(error.to_string()) } else { Self::Unavailable(error.to_string()) }
    }
}

impl From<RuntimeGone> for SaleError {
    fn from(gone: RuntimeGone) -> Self {
        Self::Unavailable(gone.to_string())
    }
}
