//! What the sale shows of itself: the shapes of the API's answers, and how each is filled in.

mod of_order;
mod of_product;
mod shapes;

pub use of_order::{event_view, item_views, order_view, own_view, seconds_until_news, view_with_its_place};
pub use of_product::{Viewer, product_view, segment_views, view_of_readable_segments};
pub use shapes::{
    Added, AuditReport, EventPage, EventView, ItemView, LineView, OrderView, OwnView, ProductView, Raise,
    RestoreReport, SegmentView, VariantView,
};
