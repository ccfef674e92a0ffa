//! All that is drawn before a run begins.

use super::Product;
use super::cast::Cast;
use super::extras::Extras;
use super::themes::{self, PLAIN, Theme};
use crate::dice;
use crate::storm::{Fault, Storm};
use crate::trace::{self, note};
use crate::world::Deployment;

pub struct Setting {
    pub deployment: Deployment,
    pub product: Product,
    pub cast: Cast,
    pub storm: Storm,
}

pub fn draw_extras(seed: u64) -> Extras {
    let extras = draw_until(Extras::draw, themes::of(seed).unwrap_or(&PLAIN).extras);
    note!("{extras:?}");
    extras
}

pub fn theme_of(seed: u64) -> &'static str {
    themes::of(seed).map_or("none", |theme| theme.name)
}

impl Setting {
    pub fn draw(seed: u64) -> Self {
        let theme = themes::of(seed);
        let Theme { is_spread, product, cast, aim, storm, adds, stretch, .. } = theme.unwrap_or(&PLAIN);
        let deployments = [Deployment::Single, Deployment::Replicated, Deployment::Cluster, Deployment::Cluster];
        let deployment = if *is_spread { Deployment::Cluster } else { dice::pick(&deployments) };
        let product = draw_until(Product::draw, |drawn| product(drawn) && (drawn.segments > 1 || !is_spread));
        let cast = draw_until(Cast::draw, cast);
        let aim = if theme.is_some() { aim.to_vec() } else { cast.aim(&product) };
        // Many faults at once stall a sale, and wrong clocks turn off the checks that rest on time.
        let is_mild = |storm: &Storm| storm.faults.len() <= 3 && !storm.has(Fault::Clocks);
        let mut storm = draw_until(|| Storm::draw(&aim), |drawn| storm(drawn) && (is_mild(drawn) || theme.is_none()));
        storm.faults.extend(cast.calls_one_instance.then_some(Fault::Crash));
        // A key that is lost and then comes back with a snapshot would need no halt.
        let kinds = if adds.contains(&Fault::LostKey) { 1 } else { adds.len().min(2) };
        storm.faults.extend((0..kinds).map(|_| dice::pick(adds)));

        let (name, mut setting) = (theme_of(seed), Self { deployment, product, cast, storm });
        stretch(&mut setting);
        trace::count("themes", name);
        note!("theme: {name}. {:?}", setting.cast);
        setting
    }
}

fn draw_until<T>(draw: impl FnMut() -> T, suits: impl Fn(&T) -> bool) -> T {
    std::iter::repeat_with(draw).find(suits).expect("the draws have no end")
}
