//! The lines of a backup, which is a stored format. A restore reads the sink's table in the same lines.
//!
//! Each source has a head, then restocks and orders, and then an end that counts those.

use serde::{Deserialize, Serialize};

use crate::ledger::{
    CreationId, Edition, Invalid, Mark, Metadata, Order, OrderId, PoolId, ProductId, Quantity, Reference, Rules,
    Secret, SegmentIndex, Settings, Status, Timestamp, Units, Unshown, UserId, VariantId, is_false,
};
use crate::sale::product::Product;
use crate::sale::views::{ItemView, item_views};

pub const BACKUP_FORMAT: u32 = 1;
/// In bytes. A head has its product's variants twice, in the settings and in the rules.
pub const LONGEST_ROW: usize = 2 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Row {
    Product(Box<Head>),
    Table(TableHead),
    Restock(SavedRestock),
    /// One version. A backup has every version of each order, and the table only the latest.
    Order(Box<SavedOrder>),
    End {
        rows: u64,
    },
}

/// It is not `Debug`, since it has the seed.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub format: u32,
    pub id: ProductId,
    pub creation: CreationId,
    pub created_at: Option<Timestamp>,
    pub era: u64,
    pub secret: Secret,
    /// Each segment's hash tag, under which this Redis may still have it.
    pub tags: Vec<u32>,
    pub settings: Settings,
    pub rules: Rules,
    /// How far the backup has each segment.
    pub marks: Vec<Mark>,
}

#[derive(Serialize, Deserialize)]
pub struct TableHead {
    pub cursor: Option<String>,
    pub marks: Vec<Mark>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedRestock {
    pub segment: SegmentIndex,
    /// 32 hex digits.
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<VariantId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolId>,
    pub quantity: i64,
}

/// With the API's names.
#[derive(Serialize, Deserialize)]
pub struct SavedOrder {
    pub order_id: OrderId,
    pub user_id: UserId,
    pub quantity: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemView>,
    status: Status,
    version: u32,
    created_at: Timestamp,
    updated_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<Reference>,
    #[serde(default, skip_serializing_if = "is_false")]
    refunded: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    superseded: bool,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    unshown: Option<Unshown>,
}

impl Row {
    pub fn write_to(&self, output: &mut Vec<u8>) {
        serde_json::to_writer(&mut *output, self).expect("a row is plain data");
        output.push(b'\n');
    }
}

impl Head {
    pub fn edition(&self) -> Edition {
        Edition { creation: self.creation, era: self.era }
    }
}

impl SavedOrder {
    pub fn of(product: &Product, segment: SegmentIndex, order: Order) -> Self {
        let (unshown, items) = (order.unshown(), item_views(product, &order.units));
        let Order {
            key,
            user,
            units,
            status,
            version,
            created_at,
            updated_at,
            expires_at,
            reference,
            refunded,
            superseded,
            metadata,
            ..
        } = order;
        let (order_id, quantity) = (OrderId { creation: product.blueprint.creation, segment, key }, units.total());
        Self {
            order_id,
            user_id: user,
            quantity,
            items,
            status,
            version,
            created_at,
            updated_at,
            expires_at,
            reference,
            refunded,
            superseded,
            metadata,
            unshown,
        }
    }

    /// `units` are its items, by the variants' indexes.
    pub fn into_order(self, units: Units, has_a_line: bool) -> Result<Order, Invalid> {
        let Self {
            status, version, created_at, updated_at, expires_at, reference, refunded, superseded, metadata, ..
        } = self;
        let Unshown { first_units, items_changed_in, place, written_off, staff_units } =
            self.unshown.unwrap_or_default();
        let faults = [
            (version == 0, "version: must be 1 or more"),
            (
                units.is_empty() || units.iter().any(|(_, count)| Quantity::new(count).is_none()),
                "quantity: it is out of range",
            ),
            (status == Status::Held && expires_at.is_none(), "expires_at: a held order needs one"),
            (
                status == Status::Waiting && !(has_a_line && place.is_some()),
                "status: a waiting order needs a place in a line",
            ),
            (written_off && status != Status::Cancelled, "written_off: only a cancelled order can be"),
            (staff_units > Some(units.total()), "staff_units: they are more than its quantity"),
            (superseded && place.is_none(), "superseded: only an entry can be"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_there, _)| *is_there) {
            return Err(Invalid::new(fault));
        }
        let (previous, key, user) = (None, self.order_id.key, self.user_id);
        Ok(Order {
            previous,
            key,
            user,
            units,
            first_units,
            items_changed_in,
            status,
            version,
            created_at,
            updated_at,
            expires_at,
            reference,
            metadata,
            refunded,
            superseded,
            written_off,
            staff_units: staff_units.unwrap_or(0),
            place,
        })
    }
}
