//! Draws the ratios to OpenSSH as bars.

use std::fmt::Write;

use crate::versus_ssh::Ratio;

const LEFT: f64 = 190.0;
const WIDTH: f64 = 440.0;
const ROW: usize = 46;
const COLOURS: [&str; 2] = ["#1f6feb", "#8cb4f5"];

pub fn draw(ratios: &[Ratio]) -> String {
    let longest =
        ratios.iter().flat_map(|ratio| [ratio.plain, ratio.tls, ratio.target]).fold(1.0, f64::max);
    let (x, bottom) = (|ratio: f64| LEFT + WIDTH * ratio / longest, 56 + ROW * ratios.len());
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="690" height="{}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-weight="bold">Times as fast as OpenSSH on a kept-open connection</text>
<text x="12" y="40">Dark: plain loopback. Light: TLS. Red mark: the target.</text>
<path d="M{:.0} 50V{bottom}" stroke="#888" stroke-dasharray="3"/><text x="{1:.0}" y="{}" text-anchor="middle">OpenSSH</text>
"##,
        bottom + 26,
        x(1.0),
        bottom + 15
    );
    for (index, ratio) in ratios.iter().enumerate() {
        let top = 56 + ROW * index;
        let _ = writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#,
            LEFT - 10.0,
            top + 21,
            ratio.work
        );
        for ((value, colour), y) in
            [ratio.plain, ratio.tls].into_iter().zip(COLOURS).zip([top, top + 17])
        {
            let label = x(value.max(ratio.target)) + 6.0;
            let _ = writeln!(
                svg,
                r#"<rect x="{LEFT}" y="{y}" width="{:.0}" height="15" fill="{colour}"/><text x="{label:.0}" y="{}">{value:.1}×</text>"#,
                x(value) - LEFT,
                y + 12
            );
        }
        let _ = writeln!(
            svg,
            r##"<path d="M{:.0} {}v38" stroke="#cf222e" stroke-width="2"/>"##,
            x(ratio.target),
            top - 3
        );
    }
    svg + "</svg>\n"
}
