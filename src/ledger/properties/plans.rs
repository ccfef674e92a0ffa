//! A plan of transfers meets every demand that the stock allows.

use super::*;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_plan_covers_what_it_meets_and_passes_over_only_what_is_too_large(
        available in vec(vec(0..12_u64, 6), usize::from(VARIANTS)),
        demands in vec((0..6_u8, cart(14)), 0..10),
    ) {
        let demands: Vec<_> = demands.into_iter().map(|(segment, units)| Demand { segment, units }).collect();
        let plan = plan(|variant| available[usize::from(variant)].clone(), &demands);
        let mut left = available;
        let mut add = |variant: VariantIndex, segment: SegmentIndex, units: i64| {
            let count = &mut left[usize::from(variant)][usize::from(segment)];
            *count = count.checked_add_signed(units).unwrap();
        };
        // Donors give at the same time, so none can count on what it receives.
        plan.transfers.iter().for_each(|it| add(it.variant, it.from, -it.units.cast_signed()));
        plan.transfers.iter().for_each(|it| add(it.variant, it.to, it.units.cast_signed()));
        for (demand, _) in demands.iter().zip(&plan.met).filter(|(_, met)| **met) {
            demand.units.iter().for_each(|(variant, units)| add(variant, demand.segment, -units.cast_signed()));
        }
        for (demand, _) in demands.iter().zip(&plan.met).filter(|(_, met)| !**met) {
            prop_assert!(demand.units.iter().any(|(variant, units)| units > left[usize::from(variant)].iter().sum()));
        }
    }
}
