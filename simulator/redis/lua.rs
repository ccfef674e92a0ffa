//! Runs the product's own scripts, in the Lua 5.1 that Redis has.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use mlua::{BString, Function, Lua, MultiValue, Table, Value};
use rmp::Marker;
use seckill::sandbox::simulation::planted_bug;

use super::keyspace::Keyspace;
use super::reply::{Bytes, Reply};
use crate::planted;
use crate::world::Kind;

thread_local! {
    /// Compiled scripts are kept from run to run. They have no state, so no run can tell.
    static ENGINE: Engine = Engine::start().expect("Lua starts");
}

pub struct Script {
    pub sha: Bytes,
    /// The first line of what it is for.
    pub title: String,
    pub kind: Option<Kind>,
    pub may_write: bool,
    pub runs_out_of_memory: bool,
    function: Function,
}

/// What a script works on, and the channels and messages that it published.
#[derive(Default)]
pub struct Context {
    pub keyspace: Keyspace,
    pub published: Vec<(Bytes, Bytes)>,
}

type SourceAndBug = (Bytes, Option<&'static str>);

struct Engine {
    lua: Lua,
    context: Rc<RefCell<Context>>,
    by_source: RefCell<HashMap<SourceAndBug, Rc<Script>>>,
}

impl Script {
    pub fn compile(source: &[u8]) -> Rc<Self> {
        ENGINE.with(|engine| {
            let key = (source.to_vec(), planted_bug());
            let known = engine.by_source.borrow().get(&key).cloned();
            known.unwrap_or_else(|| {
                let script = Rc::new(Self::new(&engine.lua, &String::from_utf8_lossy(source)));
                engine.by_source.borrow_mut().insert(key, Rc::clone(&script));
                script
            })
        })
    }

    fn new(lua: &Lua, source: &str) -> Self {
        let (shebang, body) =
            source.split_at(if source.starts_with("#!") { source.find('\n').unwrap_or(0) } else { 0 });
        let code = planted_bug().map_or_else(|| body.into(), |bug| planted::in_lua(body, bug));
        let may_write = !shebang.contains("no-writes");
        Self {
            sha: sha1(source.as_bytes()).into_bytes(),
            title: title_of(body),
            kind: Kind::of(source.as_bytes()),
            may_write,
            runs_out_of_memory: !may_write || shebang.contains("allow-oom"),
            function: lua.load(code).set_name("@user_script").into_function().expect("the script compiles"),
        }
    }

    pub fn run(&self, context: &mut Context, keys: &[Bytes], arguments: &[Bytes]) -> Reply {
        ENGINE.with(|Engine { lua, context: shared, .. }| {
            let call = || {
                for (name, values) in [("KEYS", keys), ("ARGV", arguments)] {
                    let strings: mlua::Result<Vec<_>> = values.iter().map(|value| lua.create_string(value)).collect();
                    lua.globals().raw_set(name, strings?)?;
                }
                to_reply(self.function.call(())?)
            };
            std::mem::swap(context, &mut shared.borrow_mut());
            let reply = call();
            std::mem::swap(context, &mut shared.borrow_mut());
            assert!(self.may_write || context.keyspace.written.is_empty(), "`{}` wrote", self.title);
            reply.unwrap_or_else(|error| Reply::Error(format!("{} script: on @user_script", cause_of(&error))))
        })
    }
}

impl Engine {
    fn start() -> mlua::Result<Self> {
        let (lua, context) = (Lua::new(), Rc::<RefCell<Context>>::default());
        let shared = Rc::clone(&context);
        let call = lua.create_function(move |lua, words: MultiValue| {
            let words: Vec<Bytes> = words.iter().map(to_argument).collect::<mlua::Result<_>>()?;
            let Context { keyspace, published } = &mut *shared.borrow_mut();
            let reply = match (String::from_utf8_lossy(&words[0]).as_ref(), &words[1..]) {
                ("PUBLISH" | "SPUBLISH", [channel, message]) => {
                    published.push((channel.clone(), message.clone()));
                    Reply::Int(0)
                }
                (name, arguments) => keyspace.run(name, arguments),
            };
            to_lua(lua, reply)
        })?;
        let sha1hex = lua.create_function(|_, text: BString| Ok(sha1(&text)))?;
        let unpack = lua.create_function(|lua, packed: BString| {
            let mut rest = &packed[..];
            std::iter::from_fn(|| (!rest.is_empty()).then(|| unpack(lua, &mut rest)))
                .collect::<mlua::Result<MultiValue>>()
        })?;
        lua.globals().set("redis", lua.create_table_from([("call", call), ("sha1hex", sha1hex)])?)?;
        lua.globals().set("cmsgpack", lua.create_table_from([("unpack", unpack)])?)?;
        Ok(Self { lua, context, by_source: RefCell::default() })
    }
}

/// A lock's script ends in the call that says what it does, and the sale's has its own comment inside that.
fn title_of(body: &str) -> String {
    let is_a_locks = body.contains("-- Opens every script of the locks") || body.contains("unless_taken");
    let tail = body.split_once("\nreturn ").filter(|_| is_a_locks).map(|(_, tail)| tail);
    // The sale's scripts open with what they share, and the last header is their own.
    let own = tail.unwrap_or(body);
    let header = own.rfind("-- Twice or late").map_or(own, |end| &own[..end]);
    let comment = header.lines().rev().map_while(|line| line.strip_prefix("--")).last().map(str::trim);
    let title = comment.map(|comment| comment.split([',', '.']).next().unwrap_or(comment));
    let call = tail.and_then(|tail| tail.lines().next()).map(|call| call.replace("function()", "…)"));
    [call.as_deref(), title].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn sha1(bytes: &[u8]) -> String {
    sha1_smol::Sha1::from(bytes).hexdigest()
}

fn cause_of(error: &mlua::Error) -> String {
    match error {
        mlua::Error::CallbackError { cause, .. } => match &**cause {
            mlua::Error::RuntimeError(text) => text.clone(),
            other => format!("ERR {other}"),
        },
        other => format!("ERR {other}"),
    }
}

fn to_argument(value: &Value) -> mlua::Result<Bytes> {
    match value {
        Value::String(text) => Ok(text.as_bytes().to_vec()),
        Value::Integer(number) => Ok(number.to_string().into_bytes()),
        Value::Number(number) => Ok(number.to_string().into_bytes()),
        _ => Err(mlua::Error::runtime("ERR Lua redis lib command arguments must be strings or integers")),
    }
}

fn to_lua(lua: &Lua, reply: Reply) -> mlua::Result<Value> {
    Ok(match reply {
        Reply::Status(text) => Value::Table(lua.create_table_from([("ok", text)])?),
        Reply::Error(text) => return Err(mlua::Error::RuntimeError(text)),
        Reply::Int(number) => Value::Number(number as f64),
        Reply::Bulk(bytes) => Value::String(lua.create_string(bytes)?),
        Reply::Nil => Value::Boolean(false),
        Reply::Array(items) | Reply::Push(items) => {
            let values: mlua::Result<Vec<Value>> = items.into_iter().map(|item| to_lua(lua, item)).collect();
            Value::Table(lua.create_sequence_from(values?)?)
        }
    })
}

fn to_reply(value: Value) -> mlua::Result<Reply> {
    Ok(match value {
        Value::Boolean(true) => Reply::Int(1),
        Value::Integer(number) => Reply::Int(number),
        Value::Number(number) => Reply::Int(number as i64),
        Value::String(text) => Reply::Bulk(text.as_bytes().to_vec()),
        Value::Table(table) => table_to_reply(&table)?,
        _ => Reply::Nil,
    })
}

fn table_to_reply(table: &Table) -> mlua::Result<Reply> {
    if table.raw_len() == 0
        && let Some(reply) = table
            .raw_get::<Option<String>>("err")?
            .map(Reply::Error)
            .or(table.raw_get::<Option<String>>("ok")?.map(Reply::Status))
    {
        return Ok(reply);
    }
    table.sequence_values().map(|item| to_reply(item?)).collect::<mlua::Result<_>>().map(Reply::Array)
}

/// One value of MessagePack: an array, a string or an integer.
fn unpack(lua: &Lua, input: &mut &[u8]) -> mlua::Result<Value> {
    match Marker::from_u8(input[0]) {
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            let length = rmp::decode::read_array_len(input).map_err(mlua::Error::runtime)?;
            let items: mlua::Result<Vec<Value>> = (0..length).map(|_| unpack(lua, input)).collect();
            Ok(Value::Table(lua.create_sequence_from(items?)?))
        }
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            let length = rmp::decode::read_str_len(input).map_err(mlua::Error::runtime)?;
            let text = input.split_off(..length as usize).ok_or(mlua::Error::runtime("Missing bytes in input"))?;
            Ok(Value::String(lua.create_string(text)?))
        }
        _ => Ok(Value::Number(rmp::decode::read_int::<i64, _>(input).map_err(mlua::Error::runtime)? as f64)),
    }
}
