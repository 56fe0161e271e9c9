#nullable enable
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Reflection;

namespace P2PNet
{
    /// <summary>Gives a member of a payload another key than its name, as a cbor tag does in Go.</summary>
    [AttributeUsage(AttributeTargets.Field | AttributeTargets.Property)]
    public sealed class PayloadKeyAttribute : Attribute
    {
        /// <summary>Matches the tag cbor:"name".</summary>
        public PayloadKeyAttribute(string name) => Key = name;

        /// <summary>Matches a tag such as cbor:"1,keyasint".</summary>
        public PayloadKeyAttribute(int number) => Key = (long)number;

        internal object Key { get; }
    }

    /// <summary>
    /// Finds what travels of a struct or a class: its public fields and public automatic properties. Computed properties,
    /// such as a vector's length, do not. It uses fields alone and makes no code, which an ahead-of-time compiler allows.
    /// </summary>
    internal static class Members
    {
        const BindingFlags Declared = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

        static readonly ConcurrentDictionary<Type, List<(object Key, FieldInfo Field)>> known = new();

        public static List<(object Key, FieldInfo Field)> Of(Type type) => known.GetOrAdd(type, t => Find(t));

        static List<(object Key, FieldInfo Field)> Find(Type type)
        {
            var members = new List<(object Key, FieldInfo Field)>();
            bool hidesState = false;
            for (Type? level = type; level != null; level = level.BaseType)
            {
                foreach (FieldInfo field in level.GetFields(Declared))
                {
                    if (field.IsNotSerialized) continue;
                    if (KeyOf(level, field) is object key) members.Add((key, field));
                    else hidesState = true;
                }
            }
            // A Guid or a decimal would otherwise travel as an empty map, and nobody would notice.
            if (type.IsAbstract || hidesState && members.Count == 0)
            {
                throw new NotSupportedException($"{type} cannot be in a payload: it is abstract, or has no public fields or automatic properties");
            }
            return members;
        }

        static object? KeyOf(Type type, FieldInfo field)
        {
            if (field.IsPublic) return field.GetCustomAttribute<PayloadKeyAttribute>()?.Key ?? field.Name;

            // The compiler calls the field behind a property <Name>k__BackingField, or in an anonymous type <Name>i__Field.
            string[] parts = field.Name.Split('<', '>');
            if (parts.Length != 3) return null;
            if (parts[2] == "i__Field") return parts[1];
            PropertyInfo? property = parts[2] == "k__BackingField" ? type.GetProperty(parts[1], Declared & ~BindingFlags.NonPublic) : null;
            return property?.GetCustomAttribute<PayloadKeyAttribute>()?.Key ?? property?.Name;
        }
    }
}
