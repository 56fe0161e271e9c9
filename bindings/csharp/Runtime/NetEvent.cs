#nullable enable
using System;

namespace P2PNet
{
    /// <summary>A named message with a typed payload, like p2pnet.Event in Go. <see cref="Session.Event"/> makes one.</summary>
    public sealed class NetEvent<T>
    {
        readonly Commands commands;
        readonly Route route;

        internal NetEvent(Inbox inbox, Commands commands, Route route)
        {
            (this.commands, this.route) = (commands, route);
            inbox.OnPayload(route.Name, (from, payload) =>
            {
                if (Received != null && inbox.TryRead(payload, $"the event {route.Name} from peer {from}", out T value)) Received(from, value);
            });
        }

        /// <summary>The peer with that id has raised it.</summary>
        public event Action<uint, T>? Received;

        /// <summary>Raises it on every peer, this one included.</summary>
        public void RaiseToAll(T payload) => Raise(Route.All, payload);

        /// <summary>Raises it on every other peer.</summary>
        public void RaiseToOthers(T payload) => Raise(Route.Others, payload);

        /// <summary>Raises it on the host, which may be this peer.</summary>
        public void RaiseToHost(T payload) => Raise(Route.Host, payload);

        /// <summary>Raises it on one peer.</summary>
        public void RaiseToPeer(uint peer, T payload) => Raise(peer, payload);

        void Raise(long to, T payload) => commands.Send(route.Raise(to, payload));
    }
}
