#nullable enable
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace P2PNet
{
    /// <summary>The objects that this peer can see, as far as the game has been told.</summary>
    public sealed class NetWorld
    {
        readonly Dictionary<ulong, NetObject> objects = new();
        readonly Inbox inbox;

        internal NetWorld(NativeSession native, Inbox inbox, Commands commands, Roster roster)
        {
            (this.inbox, Commands, Roster, Poses) = (inbox, commands, roster, new PoseTable(native));
            Root = new NetObject(this, default);
            inbox.On("spawn", Add);
            inbox.On("registered", Add);
            inbox.On("despawn", Remove);
            OnObject("holder", (o, e) => o.Holder = e["holder"].As<uint>());
            OnObject("parent", (o, e) => o.ParentId = e["parent"].As<ulong>());
            OnObject("owner", (o, e) =>
            {
                o.Owner = e["owner"].As<uint>();
                OwnerChanged?.Invoke(o, e["previous"].As<uint>());
            });
            OnObject("var", (o, e) =>
            {
                o.Variables.Store(e["key"].Text, e.Payload);
                VariableChanged?.Invoke(o, e["key"].Text);
            });
        }

        /// <summary>An object was made, was there when this peer joined, or has come into view.</summary>
        public event Action<NetObject>? Spawned;

        /// <summary>An object is gone, or out of view. A level object that the host does not have comes with only its name.</summary>
        public event Action<NetObject>? Despawned;

        /// <summary>An object's variable of that name has a new value.</summary>
        public event Action<NetObject, string>? VariableChanged;

        /// <summary>An object has changed hands. The id is that of its previous owner.</summary>
        public event Action<NetObject, uint>? OwnerChanged;

        /// <summary>All objects. A foreach over them makes no garbage.</summary>
        public Dictionary<ulong, NetObject>.ValueCollection Objects => objects.Values;

        /// <summary>The world itself, which has variables and events but no place.</summary>
        public NetObject Root { get; }

        internal Commands Commands { get; }
        internal Roster Roster { get; }
        internal PoseTable Poses { get; }

        /// <summary>Returns the object with that id, or null.</summary>
        public NetObject? Find(ulong id) => objects.GetValueOrDefault(id);

        /// <summary>Makes an object. <see cref="Spawned"/> is raised for it before the task ends.</summary>
        public Task<NetObject> SpawnAsync(string kind, SpawnOptions? options = null) => Commands.SendAsync(
            (options ?? new SpawnOptions()).AddTo(new Command("spawn").With("kind", kind)),
            ok => Find(ok["id"].As<ulong>()) ?? new NetObject(this, ok)); // it may be gone already

        /// <summary>Names an object that the level has on every peer. <see cref="Spawned"/> follows, or <see cref="Despawned"/>.</summary>
        public void Register(string name, string kind, SpawnOptions? options = null) =>
            Commands.Send((options ?? new SpawnOptions()).AddTo(new Command("register").With("name", name).With("kind", kind)));

        /// <summary>Makes an event that is addressed to an object. Make each name once, and keep the result.</summary>
        /// <param name="name">Its name.</param>
        /// <param name="rules">Members of the command "declare event", as in new { from_owner = true }.</param>
        public ObjectEvent<T> Event<T>(string name, object? rules = null) => new ObjectEvent<T>(this, inbox, name, rules);

        /// <summary>Fills in where to draw the objects with those ids at this moment, and returns how many it found.</summary>
        public int ReadPoses(Span<NetPose> poses) => Poses.Read(poses);

        /// <summary>Moves many of this peer's objects, and returns how many it moved.</summary>
        public int WritePoses(Span<NetPose> poses)
        {
            Poses.Expire(); // so that the objects show their new places
            return Poses.Write(poses);
        }

        internal void OnObject(string eventName, Action<NetObject, Value> listener) => inbox.On(eventName, e =>
        {
            ulong id = e["id"].As<ulong>();
            if ((id == 0 ? Root : Find(id)) is NetObject o) listener(o, e);
        });

        void Add(Value e)
        {
            var o = new NetObject(this, e);
            if (!objects.TryAdd(o.Id, o)) return; // a level object may be registered after it has come from the host
            o.Appear();
            Spawned?.Invoke(o);
        }

        void Remove(Value e)
        {
            if (objects.Remove(e["id"].As<ulong>(), out NetObject? o)) o.Disappear();
            Despawned?.Invoke(o ?? new NetObject(this, e));
        }
    }
}
