#nullable enable
using System;

namespace P2PNet
{
    /// <summary>How an event travels.</summary>
    public enum Channel
    {
        /// <summary>It arrives, and in order.</summary>
        Reliable,

        /// <summary>It may be lost, or pass another.</summary>
        Unreliable,

        /// <summary>It may be lost, but never arrives after a newer one.</summary>
        Sequenced,
    }

    /// <summary>An event's channel and rules. Every peer should give a name the same ones.</summary>
    public sealed class EventOptions
    {
        /// <summary>How it travels.</summary>
        public Channel Channel { get; set; }

        /// <summary>On the reliable channel its lane, 0 to 7, and on the sequenced one its stream. Each keeps an order of its own.</summary>
        public int Lane { get; set; }

        /// <summary>Only the host may raise it.</summary>
        public bool HostOnly { get; set; }

        /// <summary>It changes a provider's state, so a late joiner must get it exactly once: in the snapshot, or after it.</summary>
        public bool InSnapshot { get; set; }
    }

    /// <summary>A declared event's name and channel.</summary>
    internal sealed class Route
    {
        // As in p2pnet.h. Any other recipient is a peer's id.
        public const long All = -1, Others = -2, Host = -3;

        public Route(Commands commands, string name, EventOptions? options)
        {
            if (name.Contains("\0")) throw new ArgumentException("an event's name cannot hold a zero", nameof(name));
            options ??= new EventOptions();
            (Name, Channel, Lane) = (name, options.Channel, options.Lane);
            if (options.HostOnly || options.InSnapshot)
            {
                commands.Send(new Command("declare rpc").With("name", name).With("host_only", options.HostOnly).With("in_snapshot", options.InSnapshot));
            }
        }

        public string Name { get; }
        public Channel Channel { get; }
        public int Lane { get; }

        public Command Raise<T>(long to, T payload) => new Command("rpc")
            .With("name", Name)
            .With("to", to switch { All => "all", Others => "others", Host => "host", _ => (object)to })
            .With("channel", Channel switch { Channel.Reliable => "reliable", Channel.Unreliable => "unreliable", _ => "sequenced" })
            .With(Channel == Channel.Sequenced ? "stream" : "lane", Lane)
            .WithPayload(payload);
    }
}
