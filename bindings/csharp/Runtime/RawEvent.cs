#nullable enable
using System;

namespace P2PNet
{
    /// <summary>Receives a raw event. The data is only valid until it returns.</summary>
    public delegate void RawHandler(uint from, ReadOnlySpan<byte> data);

    /// <summary>A named message whose payload is bytes, like p2pnet.Event[[]byte] in Go. <see cref="Session.RawEvent"/> makes one.</summary>
    public sealed class RawEvent
    {
        readonly NativeSession native;
        readonly Commands commands;
        readonly Route route;
        readonly byte[] name;

        internal RawEvent(NativeSession native, Inbox inbox, Commands commands, Route route)
        {
            (this.native, this.commands, this.route, name) = (native, commands, route, Native.ZeroTerminated(route.Name));
            inbox.OnRaw(this);
        }

        /// <summary>The peer with that id has raised it.</summary>
        public event RawHandler? Received;

        /// <summary>Raises it on every peer, this one included.</summary>
        public void RaiseToAll(ReadOnlySpan<byte> data) => Raise(Route.All, data);

        /// <summary>Raises it on every other peer.</summary>
        public void RaiseToOthers(ReadOnlySpan<byte> data) => Raise(Route.Others, data);

        /// <summary>Raises it on the host, which may be this peer.</summary>
        public void RaiseToHost(ReadOnlySpan<byte> data) => Raise(Route.Host, data);

        /// <summary>Raises it on one peer.</summary>
        public void RaiseToPeer(uint peer, ReadOnlySpan<byte> data) => Raise(peer, data);

        /// <summary>Delivers an event if it has this name, and reports whether it has.</summary>
        internal bool Offer(ReadOnlySpan<byte> eventName, uint from, ReadOnlySpan<byte> data)
        {
            if (!eventName.SequenceEqual(name.AsSpan(0, name.Length - 1))) return false;
            Received?.Invoke(from, data);
            return true;
        }

        unsafe void Raise(long to, ReadOnlySpan<byte> data)
        {
            native.ThrowIfDisposed();
            int status;
            fixed (byte* text = name, bytes = &Native.Start(data))
            {
                status = Native.p2pnet_raise(native.Number, text, to, (int)route.Channel, route.Lane, bytes, data.Length);
            }
            if (status >= 0 || NativeSession.IsOver(status)) return;

            // The quick call refuses whatever would have to wait. A command waits its turn, or reports
            // what is wrong as a typed event would. An unreliable event would be stale by then.
            bool busy = status == Native.Full || status == Native.NotReady;
            if (!busy || route.Channel == Channel.Reliable) commands.Send(route.Raise(to, data.ToArray()));
        }
    }
}
