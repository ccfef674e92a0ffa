//! The flags of `seckill product create`.

use std::path::PathBuf;

use super::goods::{PresaleFlags, VariantFlags};
use super::line::LineFlags;
use super::{file, values};
use crate::cli::UsageError;
use crate::ledger::{
    BatchSize, HoldSeconds, LineSettings, PoolSettings, SegmentCount, Settings, Stock, Timestamp, UserLimit,
    VariantChange, VariantSettings,
};
use crate::variants_file::{ColumnNames, Options};

#[derive(clap::Args)]
#[group(id = "goods", required = true, multiple = true)]
struct Goods {
    /// Units for sale, such as 1,000
    #[arg(long, value_name = "N", value_parser = values::stock, allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["variant", "variants_file", "pool"])]
    stock: Option<Stock>,

    /// A variant and its stock, such as 42=10. Repeat it for each
    #[arg(long, value_name = "ID=N", value_parser = variant, conflicts_with = "variants_file")]
    variant: Vec<VariantSettings>,

    /// A CSV file with the columns id, stock and, if you like, limit_per_user and uses
    #[arg(long, value_name = "FILE")]
    variants_file: Option<PathBuf>,

    /// Stock that variants share, such as hall=460. Repeat it for each
    #[arg(long, value_name = "ID=N", value_parser = pool)]
    pool: Vec<PoolSettings>,
}

#[derive(clap::Args)]
pub struct SettingFlags {
    #[command(flatten)]
    goods: Goods,

    /// What the file calls its columns. Others are then ignored, and so are rows with an empty stock cell
    #[arg(long, value_name = "id=NAME,stock=NAME[,limit_per_user=NAME][,uses=NAME]", conflicts_with_all = ["stock", "variant"])]
    columns: Option<ColumnNames>,

    /// Take every row of the file as a variant, even one that looks like a total or a date
    #[arg(long, conflicts_with_all = ["stock", "variant"])]
    as_is: bool,

    /// [default: one for each Redis primary, and at least 2]
    #[arg(long, value_name = "N", value_parser = values::whole::<1, 256>)]
    segments: Option<SegmentCount>,

    /// The most purchases in one commit [default: 256]
    #[arg(long, value_name = "N", value_parser = values::whole::<1, 1_000>)]
    batch: Option<BatchSize>,

    /// The most units that one user may have [default: no limit]
    #[arg(long, value_name = "N", value_parser = values::limit)]
    limit_per_user: Option<UserLimit>,

    /// How long an order waits for payment, such as 15m [default: it is confirmed at once]
    #[arg(long, value_name = "DURATION", value_parser = values::hold)]
    hold: Option<HoldSeconds>,

    /// With an offset, such as 2027-11-11T00:00:00+08:00 [default: now]
    #[arg(long, value_name = "TIME")]
    opens_at: Option<Timestamp>,

    /// With an offset [default: never]
    #[arg(long, value_name = "TIME")]
    closes_at: Option<Timestamp>,

    /// Let buyers change the items of their held orders
    #[arg(long)]
    amendable: bool,

    /// From when buyers with priority may buy, before --opens-at
    #[arg(long, value_name = "TIME")]
    priority_opens_at: Option<Timestamp>,

    /// Give it a line, with a draw among those who enter before --opens-at. It needs --limit-per-user
    #[arg(long, help_heading = "The line", requires = "limit_per_user")]
    line: bool,

    #[command(flatten)]
    line_flags: LineFlags,

    #[command(flatten)]
    presale: PresaleFlags,

    #[command(flatten)]
    of_variants: VariantFlags,
}

impl SettingFlags {
    pub fn checked(self) -> Result<Settings, UsageError> {
        let Goods { stock, variant, variants_file, pool } = self.goods;
        let options = Options { columns: self.columns, as_is: self.as_is };
        let in_file = variants_file.map(|path| file::variants(&path, &options));
        let mut variants = in_file.transpose()?.unwrap_or(variant);
        self.of_variants.changes().into_iter().try_for_each(|change| apply(change, &mut variants))?;
        let line = match (self.line, self.line_flags.change()) {
            (false, Some(_)) => return Err(UsageError("the flags of the line need --line".into())),
            (has_line, change) => has_line.then(|| LineSettings::default().changed(&change.unwrap_or_default())),
        };
        let settings = Settings {
            stock,
            variants: (!variants.is_empty()).then_some(variants),
            pools: (!pool.is_empty()).then_some(pool),
            segments: self.segments,
            batch: self.batch,
            limit_per_user: self.limit_per_user,
            hold_seconds: self.hold,
            opens_at: self.opens_at,
            closes_at: self.closes_at,
            amendable: self.amendable,
            priority_opens_at: self.priority_opens_at,
            priority_codes: self.presale.codes()?,
            priority_claim: self.presale.priority_claim.and_then(|claim| claim.0),
            line,
        };
        settings.check().map_err(|invalid| UsageError(invalid.0))?;
        Ok(settings)
    }
}

fn variant(text: &str) -> Result<VariantSettings, String> {
    let (id, stock) = values::named(text, values::stock)?;
    Ok(VariantSettings::new(id, Some(stock)))
}

fn pool(text: &str) -> Result<PoolSettings, String> {
    let (id, stock) = text.rsplit_once('=').ok_or("write a pool and its stock, as hall=460")?;
    Ok(PoolSettings { id: values::pool_id(id)?, stock: values::stock(stock)? })
}

/// `--uses` makes a variant that is not there yet.
fn apply(change: VariantChange, variants: &mut Vec<VariantSettings>) -> Result<(), UsageError> {
    let VariantChange { id, limit_per_user, uses, paused, opens_at, closes_at, staff_only, .. } = change;
    if uses.is_some() && variants.iter().all(|variant| variant.id != id) {
        variants.push(VariantSettings::new(id.clone(), None));
    }
    let unknown = || UsageError(format!("there is no variant `{id}`; --variant or --uses would make it"));
    let variant = variants.iter_mut().find(|variant| variant.id == id).ok_or_else(unknown)?;
    variant.uses = uses.or(variant.uses.take());
    variant.limit_per_user = limit_per_user.unwrap_or(variant.limit_per_user);
    (variant.opens_at, variant.closes_at) = (opens_at.flatten(), closes_at.flatten());
    (variant.paused, variant.staff_only) = (paused.flatten() == Some(true), staff_only.flatten() == Some(true));
    Ok(())
}
