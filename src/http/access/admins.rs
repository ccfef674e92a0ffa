//! Admin tokens, and what each may do.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use subtle::ConstantTimeEq;

use crate::text_file;

/// A change is in force once two looks agree on it, so that a file which is half written is never used.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const FORM: &str = "write NAME SCOPE[,SCOPE…] TOKEN, where a scope is read, orders or products";
pub const ALL_SCOPES: [Scope; 3] = [Scope::Read, Scope::Orders, Scope::Products];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every GET.
    Read,
    /// The buyer's routes, and the writes to orders.
    Orders,
    /// The writes to products.
    Products,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Orders => "orders",
            Self::Products => "products",
        }
    }
}

pub struct AdminToken {
    pub name: String,
    pub scopes: Vec<Scope>,
    secret: String,
}

/// The tokens in force: the one of `--admin-token`, and those of a file as it now stands.
#[derive(Default)]
pub struct Admins {
    all_powerful: Option<Arc<AdminToken>>,
    in_file: Arc<ArcSwap<Tokens>>,
}

type Tokens = Vec<Arc<AdminToken>>;

impl Admins {
    /// Nothing slows the guessing of a token, so a token must be too long to guess.
    pub const SHORTEST_TOKEN: usize = 16;

    pub fn with_token(token: Option<&str>) -> Self {
        let admin =
            |secret: &str| AdminToken { name: "admin".into(), scopes: ALL_SCOPES.into(), secret: secret.into() }.into();
        Self { all_powerful: token.map(admin), in_file: Arc::default() }
    }

    /// Adds the tokens of a file, and follows its changes.
    pub fn and_file(self, path: &Path) -> Result<Self, String> {
        let text = read(path);
        let (tokens, faults) = parse(text.as_deref().map_err(Clone::clone)?);
        if let Some(fault) = faults.into_iter().next() {
            return Err(fault);
        }
        if tokens.is_empty() {
            return Err(format!("it holds no token; {FORM}"));
        }
        self.in_file.store(tokens.into());
        tokio::spawn(follow(path.into(), text, Arc::downgrade(&self.in_file)));
        Ok(self)
    }

    pub fn find(&self, secret: &str) -> Option<Arc<AdminToken>> {
        let is_it = |token: &&Arc<AdminToken>| {
            // Takes the same time wherever the two differ.
            let difference = token.secret.bytes().zip(secret.bytes()).fold(0, |all, (own, sent)| all | (own ^ sent));
            (difference.ct_eq(&0) & token.secret.len().ct_eq(&secret.len())).into()
        };
        let listed = || self.in_file.load().iter().find(is_it).cloned();
        self.all_powerful.iter().find(is_it).cloned().or_else(listed)
    }
}

async fn follow(path: PathBuf, mut last_used: Result<String, String>, tokens: Weak<ArcSwap<Tokens>>) {
    let mut last_seen = last_used.clone();
    loop {
        tokio::time::sleep(LOOK_INTERVAL).await;
        let (Some(tokens), seen) = (tokens.upgrade(), read(&path)) else { return };
        if seen == last_seen && seen != last_used {
            match seen.clone().and_then(|text| parse_changed(&text)) {
                Ok(valid) => {
                    tracing::info!(tokens = valid.len(), "the admin tokens have changed");
                    tokens.store(valid.into());
                }
                Err(cause) => tracing::error!("--admin-tokens cannot be read, so the last good tokens stay: {cause}"),
            }
            last_used = seen.clone();
        }
        last_seen = seen;
    }
}

fn read(path: &Path) -> Result<String, String> {
    text_file::read(path).map_err(|error| error.to_string())
}

/// A mistake on one line must not keep alive a token that was removed from another, so the valid lines count.
/// A file with nothing but mistakes was saved badly.
fn parse_changed(text: &str) -> Result<Tokens, String> {
    let (valid, faults) = parse(text);
    if let (true, Some(fault)) = (valid.is_empty(), faults.first()) {
        return Err(fault.clone());
    }
    faults.iter().for_each(|fault| tracing::warn!("--admin-tokens: {fault}"));
    Ok(valid)
}

/// The valid lines, and what is wrong with the others. No fault quotes its line, where any word may be the token.
fn parse(text: &str) -> (Tokens, Vec<String>) {
    let (mut tokens, mut faults) = (Tokens::new(), Vec::new());
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        match parse_line(line) {
            Ok(token) if tokens.iter().any(|earlier| earlier.secret == token.secret) => {
                faults.push(format!("line {number}: its token is on an earlier line too"));
            }
            Ok(token) => tokens.push(token.into()),
            Err(fault) => faults.push(format!("line {number}: {fault}")),
        }
    }
    (tokens, faults)
}

fn parse_line(line: &str) -> Result<AdminToken, String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [name, scopes @ .., secret] = &words[..] else { return Err(FORM.into()) };
    let scope = |word: &str| ALL_SCOPES.into_iter().find(|scope| scope.name().eq_ignore_ascii_case(word)).ok_or(FORM);
    let scopes = scopes.iter().flat_map(|word| word.split(',')).filter(|word| !word.is_empty()).map(scope);
    let scopes = scopes.collect::<Result<Vec<Scope>, _>>()?;
    // Otherwise a line that lacks its token would make `orders` a password.
    if scopes.is_empty() || secret.split(',').all(|word| scope(word).is_ok()) {
        return Err(FORM.into());
    }
    if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("its token must be printable ASCII".into());
    }
    if secret.len() < Admins::SHORTEST_TOKEN {
        return Err(format!("its token needs {} characters or more", Admins::SHORTEST_TOKEN));
    }
    Ok(AdminToken { name: (*name).into(), scopes, secret: (*secret).into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_type_it_and_a_fault_names_only_its_line() {
        let text = "# staff\r\n# of the shop\r  ann\tRead, orders  t0k#en-0123456789 \r\nbob read,orders,products\n\
            cy write hunter2-0123456789\ndan read hunter2-0123456789 # old\neve products t0k#en-0123456789\n\
            hunter2-0123456789\nfay read hunter2-0123456\n";
        let (tokens, faults) = parse(text);
        let [ann] = &tokens[..] else { panic!("{faults:?}") };
        assert_eq!((&*ann.name, &*ann.secret), ("ann", "t0k#en-0123456789"));
        assert_eq!(ann.scopes, [Scope::Read, Scope::Orders]);
        assert_eq!(
            faults.iter().map(|fault| &fault[..6]).collect::<Vec<_>>(),
            [4, 5, 6, 7, 8, 9].map(|n| format!("line {n}"))
        );
        assert!(!faults.concat().contains("hunter"));
    }
}
