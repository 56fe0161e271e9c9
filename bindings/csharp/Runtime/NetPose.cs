#nullable enable
using System;
using System.Numerics;
using System.Runtime.InteropServices;

namespace P2PNet
{
    /// <summary>How to read or write a pose.</summary>
    [Flags]
    public enum PoseFlags : uint
    {
        /// <summary>Read it in the world; write it as a move.</summary>
        None = 0,

        /// <summary>Read it relative to the object's parent, if it has one.</summary>
        Local = 1,

        /// <summary>Write it so that no peer draws the object on its way there.</summary>
        Teleport = 2,
    }

    /// <summary>One object's place, for reading or writing many at once. It has the layout of p2pnet_pose.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct NetPose
    {
        /// <summary>The object's id.</summary>
        public ulong Id;

        /// <summary>The position in metres, at full precision.</summary>
        public double X, Y, Z;

        /// <summary>The rotation.</summary>
        public Quaternion Rotation;

        /// <summary>How to read or write it.</summary>
        public PoseFlags Flags;

        readonly int status;

        /// <summary>The position, at the precision that engines draw with.</summary>
        public Vector3 Position
        {
            readonly get => new Vector3((float)X, (float)Y, (float)Z);
            set => (X, Y, Z) = (value.X, value.Y, value.Z);
        }

        /// <summary>Whether the last read or write passed over it: the object is gone, or this peer may not move it.</summary>
        public readonly bool Failed => status != 0;
    }
}
