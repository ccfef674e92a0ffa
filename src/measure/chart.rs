//! Bar charts as SVG.

use std::fmt::Write;

const WIDTH: u32 = 760;
const BARS_START: u32 = 290;
const LONGEST_BAR: f64 = 340.0;
const ROW_HEIGHT: u32 = 28;

/// Bars that share a scale. The first is the baseline.
pub struct Group {
    pub heading: &'static str,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub name: String,
    pub value: f64,
    pub label: String,
}

/// Has its own background, so that it reads on a dark page too.
pub fn svg(title: &str, groups: &[Group]) -> String {
    let mut body = format!(r#"<text x="20" y="32" font-size="17" font-weight="700">{title}</text>"#);
    let mut y = 40;
    for Group { heading, bars } in groups {
        y += ROW_HEIGHT;
        let _ = write!(body, "\n<text x=\"20\" y=\"{y}\" font-weight=\"600\" fill=\"#57606a\">{heading}</text>");
        let longest = bars.iter().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
        for (index, Bar { name, value, label }) in bars.iter().enumerate() {
            y += ROW_HEIGHT;
            let (length, top) = ((value / longest * LONGEST_BAR).max(1.0) as u32, y - 15);
            let (name_end, label_start) = (BARS_START - 10, BARS_START + length + 8);
            let colour = if index == 0 { "#8c959f" } else { "#d9480f" };
            let _ = write!(
                body,
                "\n<text x=\"{name_end}\" y=\"{y}\" text-anchor=\"end\">{name}</text>\
                 <rect x=\"{BARS_START}\" y=\"{top}\" width=\"{length}\" height=\"20\" rx=\"3\" fill=\"{colour}\"/>\
                 <text x=\"{label_start}\" y=\"{y}\">{label}</text>"
            );
        }
        y += 8;
    }
    let height = y + 12;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" width=\"{WIDTH}\" role=\"img\" \
         aria-label=\"{title}\" font-family=\"system-ui, sans-serif\" font-size=\"13\" fill=\"#1f2328\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#fff\"/>\n{body}\n</svg>"
    )
}
