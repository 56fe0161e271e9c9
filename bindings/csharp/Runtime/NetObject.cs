#nullable enable
using System;
using System.Numerics;
using System.Threading.Tasks;

namespace P2PNet
{
    /// <summary>An object of the world. Its owner moves it and writes its variables.</summary>
    public sealed class NetObject
    {
        readonly NetWorld world;
        NetPose last; // for the time when it does not exist

        internal NetObject(NetWorld world, Value e)
        {
            this.world = world;
            (Id, Kind, Name, IsAvatar) = (e["id"].As<ulong>(), e["kind"].Text, e["name"].Text, e["avatar"].As<bool>());
            (Owner, Holder, ParentId) = (e["owner"].As<uint>(), e["holder"].As<uint>(), e["parent"].As<ulong>());
            Variables = new Variables(world, Id, e);
            last = new NetPose { Id = Id, Rotation = Quaternion.Identity };
            if (e["pos"].IsNull) return;
            double[] pos = e["pos"].As<double[]>();
            float[] rot = e["rot"].As<float[]>();
            (last.X, last.Y, last.Z, last.Rotation) = (pos[0], pos[1], pos[2], new Quaternion(rot[0], rot[1], rot[2], rot[3]));
        }

        /// <summary>Its id, which is the same on every peer.</summary>
        public ulong Id { get; }

        /// <summary>What it is, such as the name of its prefab.</summary>
        public string Kind { get; }

        /// <summary>A level object's name, or "".</summary>
        public string Name { get; }

        /// <summary>Whether it was its owner's avatar when it appeared.</summary>
        public bool IsAvatar { get; }

        /// <summary>Its owner's id.</summary>
        public uint Owner { get; internal set; }

        /// <summary>The id of the peer that has grabbed it, or 0.</summary>
        public uint Holder { get; internal set; }

        /// <summary>What it is attached to, or null.</summary>
        public NetObject? Parent => world.Find(ParentId);

        /// <summary>Whether this peer owns it.</summary>
        public bool IsMine => Owner != 0 && Owner == world.Roster.Self;

        /// <summary>Whether it is among the world's objects. It is not once it has been despawned.</summary>
        public bool Exists { get; private set; }

        /// <summary>Where to draw it in this frame, in the world.</summary>
        public NetPose Pose => Exists ? world.Poses.Get(Id) : last;

        /// <summary>The position of <see cref="Pose"/>.</summary>
        public Vector3 Position => Pose.Position;

        /// <summary>The rotation of <see cref="Pose"/>.</summary>
        public Quaternion Rotation => Pose.Rotation;

        internal ulong ParentId { get; set; }
        internal Variables Variables { get; }

        /// <summary>Returns a variable, or the default if the object has none of that name.</summary>
        /// <exception cref="P2PNetException">Its value does not fit the type.</exception>
        public T Get<T>(string name) => Variables.Get(name).As<T>();

        /// <summary>Writes a variable. <see cref="Get"/> shows it at once. If it is refused, it goes back, and that is reported.</summary>
        public void Set<T>(string name, T value) => Variables.Set(name, value);

        /// <summary>
        /// Moves it, relative to its parent if it has one. Call it in every frame; the library decides what to send.
        /// It returns false if this peer may not move it, which can happen just before the game is told why.
        /// </summary>
        public bool Move(Vector3 position, Quaternion rotation) => Place(position, rotation, PoseFlags.None);

        /// <summary>Is <see cref="Move"/>, but no peer draws the object on its way.</summary>
        public bool Teleport(Vector3 position, Quaternion rotation) => Place(position, rotation, PoseFlags.Teleport);

        /// <summary>Removes it for everyone.</summary>
        public Task DespawnAsync() => Ask(new Command("despawn"));

        /// <summary>Becomes its owner.</summary>
        public Task TakeAsync() => Ask(new Command("take"));

        /// <summary>Hands it to another player.</summary>
        public Task GiveAsync(uint peer) => Ask(new Command("give").With("owner", peer));

        /// <summary>Takes it, unless another player holds it.</summary>
        public Task GrabAsync() => Ask(new Command("grab"));

        /// <summary>Lets go of it.</summary>
        public Task ReleaseAsync() => Ask(new Command("release"));

        /// <summary>Puts it on another object, where it is now.</summary>
        public Task AttachAsync(NetObject parent) => Ask(new Command("attach").With("parent", parent.Id));

        /// <summary>Takes it off its parent.</summary>
        public Task DetachAsync() => Ask(new Command("detach"));

        internal void Appear()
        {
            Exists = true;
            world.Poses.Put(last);
        }

        internal void Disappear()
        {
            Exists = false;
            last = world.Poses.Remove(Id);
        }

        Task Ask(Command command) => world.Commands.SendAsync(command.With("id", Id));

        bool Place(Vector3 position, Quaternion rotation, PoseFlags flags)
        {
            Span<NetPose> pose = stackalloc NetPose[] { new NetPose { Id = Id, Position = position, Rotation = rotation, Flags = flags } };
            if (!Exists || world.Poses.Write(pose) == 0) return false;
            pose[0].Flags = PoseFlags.None;
            if (ParentId != 0) world.Poses.Read(pose); // only the library knows where that is in the world
            world.Poses.Put(pose[0]);
            return true;
        }
    }
}
