//! The chart: panels of horizontal bars, two abreast, as SVG.

use super::number;

const PANEL_WIDTH: usize = 440;
const NAME_WIDTH: usize = 130;
const LONGEST_BAR: f64 = 230.0;
const LINE: usize = 26;

pub struct Panel {
    pub title: &'static str,
    pub bars: Vec<(&'static str, f64)>,
}

pub fn draw(panels: &[&Panel]) -> String {
    let (mut body, mut height) = (String::new(), 0);
    for pair in panels.chunks(2) {
        for (column, panel) in pair.iter().enumerate() {
            body += &panel.draw(column * PANEL_WIDTH, height);
        }
        height += LINE * (2 + pair.iter().map(|panel| panel.bars.len()).max().unwrap_or(0));
    }
    let width = 2 * PANEL_WIDTH;
    // A background of its own keeps it legible on a dark page.
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="{width}" height="{height}" fill="white"/>
{body}</svg>
"#
    )
}

impl Panel {
    fn draw(&self, left: usize, top: usize) -> String {
        let most = self.bars.iter().map(|(_, value)| *value).fold(f64::MIN_POSITIVE, f64::max);
        let mut svg = text(left + 16, top + LINE, r#"font-weight="bold""#, self.title);
        for (row, (name, value)) in self.bars.iter().enumerate() {
            let (x, y) = (left + NAME_WIDTH, top + LINE * (row + 2));
            let length = (LONGEST_BAR * value / most).ceil() as usize;
            let colour = if name.starts_with("inlay") { "#0b6bcb" } else { "#a8b0b9" };
            svg += &text(x - 8, y, r#"text-anchor="end""#, name);
            svg += &format!(
                "<rect x=\"{x}\" y=\"{}\" width=\"{length}\" height=\"18\" fill=\"{colour}\"/>\n",
                y - 14
            );
            svg += &text(x + length + 6, y, r#"text-anchor="start""#, &number(*value));
        }
        svg
    }
}

fn text(x: usize, y: usize, style: &str, words: &str) -> String {
    format!("<text x=\"{x}\" y=\"{y}\" {style}>{words}</text>\n")
}
