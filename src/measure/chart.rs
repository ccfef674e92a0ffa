//! Bar charts as SVG. Widths are shares of the picture's, so on a phone the bars shrink and the text does not.

use std::fmt::Write;

const WIDTH: u32 = 760;
/// In percent of the width.
const MARGIN: f64 = 3.0;
const LONGEST_BAR: f64 = 56.0;
const HEADING_HEIGHT: u32 = 30;
const ROW_HEIGHT: u32 = 42;

/// Bars under one heading. The first is the baseline.
pub struct Group {
    pub heading: &'static str,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub name: String,
    pub value: f64,
    pub label: String,
}

/// All groups share one scale, since the eye compares lengths across them. The picture has its own background, so
/// that it reads on a dark page too.
pub fn svg(title: &str, groups: &[Group]) -> String {
    let mut body = format!(r#"<text x="{MARGIN}%" y="32" font-size="17" font-weight="700">{title}</text>"#);
    let longest = groups.iter().flat_map(|group| &group.bars).map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
    let mut y = 32;
    for Group { heading, bars } in groups {
        y += HEADING_HEIGHT;
        let _ = write!(body, "\n<text x=\"{MARGIN}%\" y=\"{y}\" font-weight=\"700\" fill=\"#4d5761\">{heading}</text>");
        for (index, Bar { name, value, label }) in bars.iter().enumerate() {
            y += ROW_HEIGHT;
            let length = (value / longest * LONGEST_BAR).max(0.2);
            let (name_y, bar_y, bar_end) = (y - 19, y - 13, MARGIN + length);
            let colour = if index == 0 { "#7d8792" } else { "#d9480f" };
            let _ = write!(
                body,
                "\n<text x=\"{MARGIN}%\" y=\"{name_y}\">{name}</text>\
                 <rect x=\"{MARGIN}%\" y=\"{bar_y}\" width=\"{length:.1}%\" height=\"16\" rx=\"3\" fill=\"{colour}\"/>\
                 <text x=\"{bar_end:.1}%\" dx=\"6\" y=\"{y}\" font-weight=\"600\">{label}</text>"
            );
        }
        y += 6;
    }
    let height = y + 14;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" role=\"img\" \
         aria-label=\"{title}\" font-family=\"system-ui, sans-serif\" font-size=\"13\" fill=\"#1f2328\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#fff\"/>\n{body}\n</svg>"
    )
}
