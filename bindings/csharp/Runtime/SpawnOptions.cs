#nullable enable
using System.Collections.Generic;
using System.Linq;
using System.Numerics;

namespace P2PNet
{
    /// <summary>How an object starts out, like world.Spec in Go.</summary>
    public sealed class SpawnOptions
    {
        /// <summary>Where it is.</summary>
        public Vector3 Position { get; set; }

        /// <summary>Which way it faces.</summary>
        public Quaternion Rotation { get; set; } = Quaternion.Identity;

        /// <summary>Its first variables.</summary>
        public Dictionary<string, object?> Variables { get; } = new();

        /// <summary>The owner's id, if that is not this peer.</summary>
        public uint? Owner { get; set; }

        /// <summary>Whether it stands for its owner, and leaves with it. By default the kind "avatar" does.</summary>
        public bool? Avatar { get; set; }

        /// <summary>Any other members of the command spawn or register, as in new { zone = "cave", locked = true }.</summary>
        public object? More { get; set; }

        internal Command AddTo(Command command) => command
            .With("pos", new[] { Position.X, Position.Y, Position.Z })
            .With("rot", new[] { Rotation.X, Rotation.Y, Rotation.Z, Rotation.W })
            .With("vars_cbor", Variables.ToDictionary(v => v.Key, v => CborWriter.Write(TreeWriter.Write(v.Value))))
            .With("owner", Owner)
            .With("avatar", Avatar)
            .WithAll(More);
    }
}
