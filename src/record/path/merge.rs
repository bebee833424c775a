//! Merges one object's members into another.

use crate::record::json::{Json, MAX_DEPTH, Shape};
use crate::record::{Kind, Rejection};

/// The most members or elements of a value that only a write opens.
const MAX_CHILDREN: usize = 500_000;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Overwrite {
    Always,
    OnlyNull,
}

/// Down to where objects that meet are joined. Below that, one replaces the other.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Top,
    Every,
}

#[inline]
pub fn open(node: &Json<'_>) -> Result<(), Rejection> {
    if node.original_text().len() < 2 * MAX_CHILDREN || node.open_within(MAX_CHILDREN).is_some() {
        return Ok(());
    }
    Err(Kind::TooLarge.because(format!("it leads into over {MAX_CHILDREN} fields or elements")))
}

/// `level` is how deep the two lie within the objects that the merge began with.
pub fn merge<'a>(
    level: usize,
    object: &mut Json<'a>,
    source: &Json<'a>,
    depth: Depth,
    overwrite: Overwrite,
) -> Result<(), Rejection> {
    if level == MAX_DEPTH {
        return Err(Kind::TooDeep.because(format!("a merge goes {MAX_DEPTH} levels deep at most")));
    }
    open(object)?;
    open(source)?;
    let existing = object.children().iter().enumerate();
    let positions: foldhash::HashMap<_, _> =
        existing.map(|(position, member)| (member.plain_name(), position)).collect();
    for member in
        source.visible_positions().into_iter().map(|position| &source.children()[position])
    {
        let Some(&position) = positions.get(&member.plain_name()) else {
            object.append(member.clone());
            continue;
        };
        let present = object.children()[position].value.shape();
        if depth == Depth::Every
            && present == Shape::Object
            && member.value.shape() == Shape::Object
        {
            merge(level + 1, object.child_mut(position), &member.value, depth, overwrite)?;
        } else if overwrite == Overwrite::Always || present == Shape::Null {
            *object.child_mut(position) = member.value.clone();
        }
    }
    Ok(())
}
