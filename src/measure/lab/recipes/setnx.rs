use anyhow::Result;

use super::Instance;

/// Only the holder deletes the key, so its death locks all out.
pub async fn plain(me: &Instance) -> Result<()> {
    let (key, name, _) = me.terms();
    while !me.redis(&["SETNX", key, name]).await? {
        me.wait().await;
    }
    me.sell(None).await?;
    me.del(name).await
}

/// The value says when to give up on the holder. One clock writes it and another reads it.
pub async fn getset(me: &Instance) -> Result<()> {
    let (key, ..) = me.terms();
    let deadline = loop {
        let mine = me.clock() + me.part.lease.as_millis();
        if me.redis(&["SETNX", key, &mine.to_string()]).await? {
            break mine;
        }
        let theirs: Option<u128> = me.redis(&["GET", key]).await?;
        let has_passed = theirs.is_some_and(|theirs| theirs < me.clock());
        // Of all who saw it pass, only the first gets the old value back.
        if has_passed && theirs == me.redis(&["GETSET", key, &mine.to_string()]).await? {
            break mine;
        }
        me.wait().await;
    };
    me.sell(None).await?;
    if me.clock() < deadline {
        me.step("check", "sees that its deadline has not passed").await;
        me.del(&deadline.to_string()).await?;
    }
    Ok(())
}

/// Redis keeps the time, but a holder can die between the two commands.
pub async fn expire(me: &Instance) -> Result<()> {
    let (key, name, lease) = me.terms();
    while !me.redis(&["SETNX", key, name]).await? {
        me.wait().await;
    }
    me.redis::<()>(&["PEXPIRE", key, &lease]).await?;
    me.sell(None).await?;
    me.del(name).await
}

/// A waiter that finds no TTL sets one.
pub async fn ttl_repair(me: &Instance) -> Result<()> {
    let (key, name, lease) = me.terms();
    while !me.redis(&["SETNX", key, name]).await? {
        if me.servers.redis::<i64>(&["PTTL", key]).await? == -1 {
            me.note("finds that the lock has no TTL");
            me.servers.redis::<()>(&["PEXPIRE", key, &lease]).await?;
            me.note("gives it one");
        }
        me.wait().await;
    }
    me.redis::<()>(&["PEXPIRE", key, &lease]).await?;
    me.sell(None).await?;
    me.del(name).await
}
