#nullable enable
using System;

namespace P2PNet
{
    /// <summary>A named message that is addressed to an object, like world.Event in Go. <see cref="NetWorld.Event"/> makes one.</summary>
    public sealed class ObjectEvent<T>
    {
        readonly Commands commands;
        readonly string name;

        internal ObjectEvent(NetWorld world, Inbox inbox, string name, object? rules)
        {
            (commands, this.name) = (world.Commands, name);
            commands.Send(new Command("declare event").With("name", name).WithAll(rules));
            world.OnObject("object_event", (o, e) =>
            {
                if (Received == null || e["name"].Text != name) return;
                uint from = e["from"].As<uint>();
                if (inbox.TryRead(e.Payload, $"the event {name} from peer {from}", out T value)) Received(o, from, value);
            });
        }

        /// <summary>The peer with that id has raised it on that object.</summary>
        public event Action<NetObject, uint, T>? Received;

        /// <summary>Raises it on every peer that sees the object, this one included.</summary>
        public void RaiseToAll(NetObject target, T payload) => Raise(target, "all", payload);

        /// <summary>Raises it on every other peer that sees the object.</summary>
        public void RaiseToOthers(NetObject target, T payload) => Raise(target, "others", payload);

        /// <summary>Raises it on the object's owner.</summary>
        public void RaiseToOwner(NetObject target, T payload) => Raise(target, "owner", payload);

        /// <summary>Raises it on the host.</summary>
        public void RaiseToHost(NetObject target, T payload) => Raise(target, "host", payload);

        void Raise(NetObject target, string to, T payload) =>
            commands.Send(new Command("raise").With("id", target.Id).With("name", name).With("to", to).WithValue(payload));
    }
}
