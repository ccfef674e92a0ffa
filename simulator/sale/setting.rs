//! All that is drawn before a run begins, and the theme that makes those draws fit together.
//!
//! A race needs several things at once: a feature, people who use it, and a fault that hits its messages. Chances that
//! are drawn apart seldom meet. So most runs have a theme, and the whole setting is drawn again until it suits that
//! theme. A theme says nothing of what happens, or when.

use super::Product;
use super::cast::{Cast, Deed};
use crate::dice;
use crate::stage::{self, Fault};
use crate::trace::{self, note};
use crate::world::{Deployment, Kind};

pub struct Setting {
    pub deployment: Deployment,
    pub product: Product,
    pub cast: Cast,
    pub faults: Vec<Fault>,
    pub aim: Vec<Kind>,
}

#[derive(Clone, Copy, Debug)]
enum Theme {
    Anything,
    Guesses,
    Proofs,
    Transfers,
    Rules,
    StartingOver,
    Line,
    Webhooks,
}

impl Setting {
    pub fn draw() -> Self {
        use Theme::*;
        let theme = dice::pick(&[
            Anything,
            Anything,
            Anything,
            Guesses,
            Proofs,
            Transfers,
            Rules,
            StartingOver,
            Line,
            Webhooks,
        ]);
        let setting = std::iter::repeat_with(Self::any).find(|setting| setting.suits(theme)).expect("there is no end");
        trace::count("themes", &format!("{theme:?}"));
        note!("{theme:?}, with {:?}", setting.cast);
        setting
    }

    fn any() -> Self {
        let deployment =
            dice::pick(&[Deployment::Single, Deployment::Replicated, Deployment::Cluster, Deployment::Cluster]);
        let (product, cast, mut faults) = (Product::draw(), Cast::draw(), stage::draw_faults());
        faults.extend(cast.calls_one_instance.then_some(Fault::Crash));
        Self { deployment, aim: cast.aim(&product), product, cast, faults }
    }

    fn suits(&self, theme: Theme) -> bool {
        let Self { deployment, product, cast, faults, aim } = self;
        let hits = |kind| faults.contains(&Fault::Ambush) && aim.contains(&kind);
        let is_spread = *deployment == Deployment::Cluster && product.segments > 1;
        let is_busy = cast.most_pause <= 250 && !cast.starts_over;
        let stock_churns = is_busy && !product.has_line() && cast.does(Deed::Cancel);
        // Wrong clocks turn off the checks that rest on time.
        let clocks_are_true = !faults.contains(&Fault::Clocks);
        match theme {
            Theme::Anything => true,
            Theme::Guesses => hits(Kind::Guess) && is_busy && clocks_are_true,
            Theme::Proofs => hits(Kind::Read) && stock_churns && clocks_are_true,
            Theme::Transfers => hits(Kind::Summary) && stock_churns && is_spread && faults.contains(&Fault::Promotion),
            Theme::Rules => cast.changes_rules && is_busy && (hits(Kind::Commit) || hits(Kind::SetRules)),
            Theme::StartingOver => (hits(Kind::Create) || hits(Kind::FindRecord)) && clocks_are_true,
            Theme::Line => hits(Kind::Survey) && is_spread && is_busy && cast.newcomers > 0.0 && clocks_are_true,
            Theme::Webhooks => hits(Kind::SavePlace) && cast.most_pause <= 500,
        }
    }
}
