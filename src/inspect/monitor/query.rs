//! A request's parameters. A bad one is refused, with what would have been allowed.

use crate::http::StatusCode;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A status, and advice for the client.
pub(super) struct Refusal(pub StatusCode, pub String);

pub(super) struct Query(BTreeMap<String, String>);

impl Query {
    pub fn parse(query: Option<&str>, allowed: &[&str]) -> Result<Self, Refusal> {
        let pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
        let pairs = BTreeMap::from_iter(pairs.into_owned());
        if pairs.keys().all(|name| allowed.contains(&name.as_str())) {
            return Ok(Query(pairs));
        }
        Err(bad_request(format!("the parameters are: {}", allowed.join(", "))))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn number(&self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, Refusal> {
        let (least, most) = (range.start(), range.end());
        let refusal =
            || bad_request(format!("{name} must be a whole number from {least} to {most}"));
        let parse =
            |text: &String| text.parse().ok().filter(|it| range.contains(it)).ok_or_else(refusal);
        self.0.get(name).map(parse).transpose()
    }

    /// The first of `choices` is the default.
    pub fn choice<'a>(&self, name: &str, choices: &[&'a str]) -> Result<&'a str, Refusal> {
        let given = self.0.get(name);
        let chosen = choices.iter().find(|choice| given.is_none_or(|given| given == **choice));
        chosen
            .copied()
            .ok_or_else(|| bad_request(format!("{name} must be {}", choices.join(" or "))))
    }
}

fn bad_request(advice: String) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, advice)
}
