#nullable enable
using System;
using System.Collections.Generic;

namespace P2PNet
{
    /// <summary>Another player.</summary>
    public sealed class Peer
    {
        internal Peer(uint id, string name) => (Id, Name) = (id, name);

        /// <summary>Its id, which stays the same through a change of host.</summary>
        public uint Id { get; }

        /// <summary>The name that it gave itself.</summary>
        public string Name { get; }

        /// <summary>Whether it has gone silent. It may come back.</summary>
        public bool IsAway { get; internal set; }
    }

    /// <summary>Who is in the session, as far as the game has been told.</summary>
    internal sealed class Roster
    {
        public Roster(Inbox inbox)
        {
            inbox.On("listening", e => (Self, Host, Code) = (IdIn(e), IdIn(e), e["code"].Text));
            inbox.On("connected", e => (Self, Host) = (IdIn(e), e["host"].As<uint>()));
            inbox.On("relay", e => Code = e["code"].As<string?>() ?? Code);
            inbox.On("peer_away", e => SetAway(e, true));
            inbox.On("peer_back", e => SetAway(e, false));
            inbox.On("peer_joined", e =>
            {
                var peer = new Peer(IdIn(e), e["name"].Text);
                Peers[peer.Id] = peer;
                Joined?.Invoke(peer);
            });
            inbox.On("peer_left", e =>
            {
                if (Peers.Remove(IdIn(e), out Peer? peer)) Left?.Invoke(peer, e["reason"].Text);
            });
            inbox.On("host_changed", e =>
            {
                (Host, Code) = (e["host"].As<uint>(), e["code"].Text);
                HostChanged?.Invoke(Host);
            });
        }

        public event Action<Peer>? Joined;
        public event Action<Peer, string>? Left;
        public event Action<uint>? HostChanged;

        public Dictionary<uint, Peer> Peers { get; } = new();
        public uint Self { get; private set; }
        public uint Host { get; private set; }
        public string Code { get; private set; } = "";

        static uint IdIn(Value e) => e["peer"].As<uint>();

        void SetAway(Value e, bool away)
        {
            if (Peers.TryGetValue(IdIn(e), out Peer? peer)) peer.IsAway = away;
        }
    }
}
