//! What the sale shows of itself: the shapes of the API's answers, and how each is filled in.

mod of_order;
mod of_product;
mod shapes;

pub use of_order::{item_views, order_view};
pub use of_product::{product_view, segment_views, view_of_readable_segments};
pub use shapes::{
    Added, AuditReport, EventPage, EventView, ItemView, LineView, OrderView, ProductView, Raise, RestoreReport,
    SegmentView,
};
