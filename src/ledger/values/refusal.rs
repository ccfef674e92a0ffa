//! Why a request changes nothing.

use super::metadata::MOST_METADATA_BYTES;
use crate::ledger::{HoldSeconds, Stock, Timestamp, VariantIndex};

/// A request that is wrong whatever the stock. The text names the field.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    pub fn new(cause: &str) -> Self {
        Self(cause.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// This and the next are about a stock, which may be a pool.
    #[error("no units are left")]
    SoldOut { variant: VariantIndex },
    #[error("the quantity is more than what is left, which is at most {left}")]
    NotEnoughStock { variant: VariantIndex, left: u64 },
    /// Without a variant, it is the product's limit.
    #[error("the quantity would take the user past the limit of {limit}; they have {owned}")]
    LimitReached { variant: Option<VariantIndex>, owned: u64, limit: u64 },
    #[error("a user may have at most {limit} entries {counting}")]
    TooManyEntries { limit: u64, counting: &'static str },
    #[error("the line is full")]
    LineFull,
    #[error("items: an entry to a line has one")]
    EntryOfSeveralItems,
    #[error("quantity: an entry to a line has at most {0}")]
    EntryTooLarge(u64),
    #[error("the line takes entries from {0}")]
    LineNotOpen(Timestamp),
    #[error("the line took entries until {0}")]
    LineEnded(Timestamp),
    #[error("entries are waiting for these units; only an admin's {{\"force\": true}} takes them sooner")]
    MustWait { variant: VariantIndex },
    #[error("opens_at: the draw has begun")]
    LineDrawn,
    #[error("closes_at: the line has closed")]
    LineClosed,
    #[error("the order is still waiting in line")]
    OrderWaiting,
    #[error("the sale closed while the order was waiting")]
    OrderMissed,
    #[error("it is still being added")]
    VariantNotFound { variant: VariantIndex },
    /// It is `staff_only`. The caller is told what an unknown name gets.
    #[error("there is no such variant")]
    VariantHidden(VariantIndex),
    #[error("it goes on sale at {1}")]
    VariantNotOpen(VariantIndex, Timestamp),
    #[error("its sale closed at {1}")]
    VariantClosed(VariantIndex, Timestamp),
    #[error("its sale is paused")]
    VariantPaused(VariantIndex),
    #[error("the user is blocked")]
    UserBlocked,
    #[error("code: it is not one of this sale's")]
    CodeInvalid,
    #[error("the order has no units that could be kept off sale; withdraw them with a restock")]
    NothingToWriteOff,
    #[error("this idempotency key was used for something else, with quantity {quantity}")]
    IdempotencyConflict { quantity: i64 },
    #[error("the sale opens at {0}")]
    NotOpen(Timestamp),
    #[error("the sale closed at {0}")]
    Closed(Timestamp),
    #[error("the sale is paused")]
    Paused,
    #[error("the product is being deleted")]
    Deleting,
    #[error("there is no such order")]
    OrderNotFound,
    #[error("the order has expired; for a late payment, confirm it with {{\"revive\": true}}")]
    OrderExpired,
    #[error("the order has expired, and {0}")]
    NotRevivable(&'static str),
    #[error("the order was cancelled")]
    OrderCancelled,
    #[error("the order is confirmed; {0}")]
    OrderConfirmed(&'static str),
    #[error("the order has changed, and its version is now {version}")]
    VersionConflict { version: u32 },
    #[error("{0}")]
    AdminOnly(&'static str),
    #[error("expires_at: must be at most {} days from now", HoldSeconds::MAX.get() / 86_400)]
    HoldTooLong,
    #[error("metadata: the order's keys and values may be {MOST_METADATA_BYTES} bytes in all, and would be {bytes}")]
    MetadataTooLarge { bytes: usize },
    #[error("Redis is full (OOM), so it takes no new orders; raise its maxmemory, or delete a finished product")]
    RedisFull,
    #[error("quantity: it would take the total past {}", Stock::MAX.get())]
    TooMuchStock,
}

impl Refusal {
    /// Whether a proof could give it too, since it holds whatever the buyer and the stock.
    pub fn is_for_everyone(self) -> bool {
        matches!(self, Self::NotOpen(_) | Self::Paused | Self::Closed(_) | Self::LineNotOpen(_) | Self::LineEnded(_))
            || matches!(
                self,
                Self::VariantNotOpen(..) | Self::VariantClosed(..) | Self::VariantPaused(_) | Self::CodeInvalid
            )
    }

    /// The variant that it is about.
    pub fn variant(self) -> Option<VariantIndex> {
        match self {
            Self::SoldOut { variant } | Self::NotEnoughStock { variant, .. } | Self::VariantNotFound { variant } => {
                Some(variant)
            }
            Self::MustWait { variant } | Self::VariantHidden(variant) | Self::VariantPaused(variant) => Some(variant),
            Self::VariantNotOpen(variant, _) | Self::VariantClosed(variant, _) => Some(variant),
            Self::LimitReached { variant, .. } => variant,
            _ => None,
        }
    }
}
