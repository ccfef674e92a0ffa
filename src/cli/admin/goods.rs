//! The flags that `create` and `update` share for single variants, and for a presale.

use std::path::PathBuf;

use super::values::{self, Clearable, clearable};
use crate::cli::UsageError;
use crate::ledger::{ClaimValue, PresaleCode, PresaleCodes, Timestamp, UserLimit, Uses, VariantChange, VariantId};
use crate::text_file;
use crate::variants_file::parse_uses;

#[derive(clap::Args)]
#[command(next_help_heading = "Single variants")]
pub struct VariantFlags {
    /// What a new variant takes from pools, such as adult:hall or family:hall=4+parking. Repeat it for each
    #[arg(long, value_name = "ID:POOL[=N]", value_parser = uses)]
    uses: Vec<(VariantId, Uses)>,

    /// The most units of one variant that a user may have, such as socks=2 or socks=none
    #[arg(long, value_name = "ID=N", value_parser = |text: &str| values::named(text, clearable(values::limit)))]
    variant_limit: Vec<(VariantId, Clearable<UserLimit>)>,

    /// When a variant goes on sale, within the product's window, or `none`
    #[arg(long, value_name = "ID=TIME", value_parser = |text: &str| values::named(text, clearable(values::time)))]
    variant_opens_at: Vec<(VariantId, Clearable<Timestamp>)>,

    /// When a variant's sale closes, or `none`
    #[arg(long, value_name = "ID=TIME", value_parser = |text: &str| values::named(text, clearable(values::time)))]
    variant_closes_at: Vec<(VariantId, Clearable<Timestamp>)>,

    /// Refuse purchases of a variant, or with =no take them again
    #[arg(long, value_name = "ID[=no]", value_parser = switched)]
    variant_paused: Vec<(VariantId, bool)>,

    /// Hide a variant from all but admins, or with =no release it
    #[arg(long, value_name = "ID[=no]", value_parser = switched)]
    staff_only: Vec<(VariantId, bool)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The presale")]
pub struct PresaleFlags {
    /// A file with one code on each line, each of which gives priority. It replaces all earlier codes
    #[arg(long, value_name = "FILE")]
    priority_codes_file: Option<PathBuf>,

    /// In place of the value that --jwt-priority-claim looks for, or `none`
    #[arg(long, value_name = "VALUE", value_parser = clearable(claim))]
    pub priority_claim: Option<Clearable<ClaimValue>>,
}

impl VariantFlags {
    /// One change for each variant that the flags name. Those of `--uses` come first, and may be new.
    pub fn changes(self) -> Vec<VariantChange> {
        fn each<T>(all: &mut Vec<VariantChange>, flags: Vec<(VariantId, T)>, set: fn(&mut VariantChange, T)) {
            for (id, value) in flags {
                let place = all.iter().position(|change| change.id == id).unwrap_or(all.len());
                all.extend((place == all.len()).then(|| VariantChange::of(id)));
                set(&mut all[place], value);
            }
        }
        let mut all = Vec::new();
        each(&mut all, self.uses, |change, uses| change.uses.get_or_insert_default().extend(uses));
        each(&mut all, self.variant_limit, |change, limit| change.limit_per_user = Some(limit.0));
        each(&mut all, self.variant_opens_at, |change, time| change.opens_at = Some(time.0));
        each(&mut all, self.variant_closes_at, |change, time| change.closes_at = Some(time.0));
        each(&mut all, self.variant_paused, |change, paused| change.paused = Some(Some(paused)));
        each(&mut all, self.staff_only, |change, staff_only| change.staff_only = Some(Some(staff_only)));
        all
    }
}

impl PresaleFlags {
    /// From a file, since a flag's value would stay in the shell's history.
    pub fn codes(&self) -> Result<Option<PresaleCodes>, UsageError> {
        let read = |path: &PathBuf| {
            let text = text_file::read(path).map_err(|error| error.to_string())?;
            PresaleCodes::try_from(Vec::from_iter(
                text.lines().filter(|it| !it.trim().is_empty()).map(PresaleCode::new),
            ))
        };
        let codes = self.priority_codes_file.as_ref().map(read).transpose();
        codes.map_err(|cause| UsageError(format!("--priority-codes-file: {cause}")))
    }
}

fn claim(text: &str) -> Result<ClaimValue, String> {
    text.trim().parse().map_err(|cause| format!("it {cause}"))
}

fn uses(text: &str) -> Result<(VariantId, Uses), String> {
    let (id, uses) = text.rsplit_once(':').ok_or("write a variant and a pool, as family:hall=4")?;
    Ok((values::variant_id(id)?, parse_uses(uses)?))
}

fn switched(text: &str) -> Result<(VariantId, bool), String> {
    match text.rsplit_once('=').map(|(id, word)| (id, word.trim().to_lowercase())) {
        None => Ok((values::variant_id(text)?, true)),
        Some((id, word)) if matches!(&*word, "yes" | "true") => Ok((values::variant_id(id)?, true)),
        Some((id, word)) if matches!(&*word, "no" | "false") => Ok((values::variant_id(id)?, false)),
        Some(_) => Err("write a variant, and then =yes or =no".into()),
    }
}
