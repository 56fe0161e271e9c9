#nullable enable
using System;
using System.Collections.Generic;

namespace P2PNet
{
    /// <summary>Every object's pose in one array. The first look in a frame reads them all with one call.</summary>
    internal sealed class PoseTable
    {
        readonly NativeSession native;
        readonly Dictionary<ulong, int> slots = new();
        NetPose[] poses = new NetPose[64];
        bool stale;

        public PoseTable(NativeSession native) => this.native = native;

        public void Expire() => stale = true;

        public NetPose Get(ulong id)
        {
            if (stale) Read(poses.AsSpan(0, slots.Count));
            stale = false;
            return poses[slots[id]];
        }

        public void Put(in NetPose pose)
        {
            if (!slots.TryGetValue(pose.Id, out int slot))
            {
                slot = slots.Count;
                slots[pose.Id] = slot;
                if (slot == poses.Length) Array.Resize(ref poses, 2 * slot);
            }
            poses[slot] = pose;
        }

        /// <summary>Removes an object, and returns its last pose.</summary>
        public NetPose Remove(ulong id)
        {
            slots.Remove(id, out int slot);
            NetPose last = poses[slot];
            poses[slot] = poses[slots.Count];
            if (slot < slots.Count) slots[poses[slot].Id] = slot;
            return last;
        }

        public unsafe int Read(Span<NetPose> some)
        {
            fixed (NetPose* first = some) return some.IsEmpty ? 0 : (int)NativeSession.Check(Native.p2pnet_get_poses(native.Number, first, some.Length));
        }

        public unsafe int Write(Span<NetPose> some)
        {
            fixed (NetPose* first = some) return some.IsEmpty ? 0 : (int)NativeSession.Check(Native.p2pnet_set_poses(native.Number, first, some.Length));
        }
    }
}
