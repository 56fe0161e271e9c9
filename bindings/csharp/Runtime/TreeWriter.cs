#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;

namespace P2PNet
{
    /// <summary>Turns a game's value into a tree, in the shape that the like value has in Go.</summary>
    internal static class TreeWriter
    {
        public const long NanosecondsPerTick = 100;

        const string Rfc3339 = "yyyy-MM-dd'T'HH:mm:ss.FFFFFFFK";

        public static object? Write(object? value) => Write(value, 0);

        static object? Write(object? value, int depth)
        {
            if (depth > CborReader.MaxDepth) throw new ArgumentException($"a payload may nest {CborReader.MaxDepth} deep; does this one refer to itself?");
            return value switch
            {
                null or bool or string or long or ulong or double => value,
                sbyte or byte or short or ushort or int or uint => Convert.ToInt64(value, CultureInfo.InvariantCulture),
                float real => (double)real,
                Enum => Write(Convert.ChangeType(value, Enum.GetUnderlyingType(value.GetType()), CultureInfo.InvariantCulture), depth),
                TimeSpan span => checked(span.Ticks * NanosecondsPerTick),
                DateTime time => time.ToUniversalTime().ToString(Rfc3339, CultureInfo.InvariantCulture),
                DateTimeOffset time => time.Offset == TimeSpan.Zero ? Write(time.UtcDateTime, depth) : time.ToString(Rfc3339, CultureInfo.InvariantCulture),
                Value any => any.Tree,
                // The runtime lets an sbyte[] pass for a byte[].
                byte[] bytes when value.GetType() == typeof(byte[]) => bytes.Clone(),
                IDictionary entries => WriteEntries(entries, depth + 1),
                IEnumerable items => WriteItems(items, depth + 1),
                _ => WriteMembers(value, depth + 1),
            };
        }

        static Map WriteEntries(IDictionary entries, int depth)
        {
            var map = new Map();
            foreach (DictionaryEntry entry in entries) map.Add(Write(entry.Key, depth), Write(entry.Value, depth));
            return map;
        }

        static List<object?> WriteItems(IEnumerable items, int depth)
        {
            var list = new List<object?>();
            foreach (object? item in items) list.Add(Write(item, depth));
            return list;
        }

        static Map WriteMembers(object value, int depth)
        {
            var map = new Map();
            foreach (var (key, field) in Members.Of(value.GetType())) map.Add(key, Write(field.GetValue(value), depth));
            return map;
        }
    }
}
