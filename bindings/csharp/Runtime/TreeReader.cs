#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Text;

namespace P2PNet
{
    /// <summary>
    /// Turns a tree into a game's type by Go's rules: keys match in any letter case, unknown ones are
    /// skipped, and a number must fit. Only the type decides what is made, never the peer.
    /// </summary>
    internal static class TreeReader
    {
        static readonly CultureInfo Plain = CultureInfo.InvariantCulture;

        public static object? Read(object? tree, Type type)
        {
            if (type == typeof(Value) || type == typeof(object)) return new Value(tree);
            if (Nullable.GetUnderlyingType(type) is Type inner) return tree == null ? null : Read(tree, inner);
            if (type == typeof(byte[]) && tree is byte[] bytes) return bytes.Clone();

            // Go sends an empty slice or map as null, and a game expects an empty one back.
            if (typeof(IDictionary).IsAssignableFrom(type)) return ReadEntries(Expect<Map>(tree ?? new Map(), type), type);
            if (typeof(IList).IsAssignableFrom(type)) return ReadItems(Expect<List<object?>>(tree ?? new List<object?>(), type), type);
            if (tree == null) return type.IsValueType ? Activator.CreateInstance(type) : null;

            if (type.IsEnum) return Enum.ToObject(type, Read(tree, Enum.GetUnderlyingType(type))!);
            if (type == typeof(TimeSpan)) return new TimeSpan(Expect<long>(tree, type) / TreeWriter.NanosecondsPerTick);
            if (type == typeof(DateTimeOffset)) return ReadTime(tree, type);
            return Type.GetTypeCode(type) switch
            {
                TypeCode.Boolean => Expect<bool>(tree, type),
                TypeCode.String => tree is byte[] text ? Encoding.UTF8.GetString(text) : Expect<string>(tree, type),
                TypeCode.DateTime => ReadTime(tree, type).UtcDateTime,
                TypeCode.Single or TypeCode.Double => ReadNumber(tree, type, tree is long or ulong or double),
                >= TypeCode.SByte and <= TypeCode.UInt64 => ReadNumber(tree, type, tree is long or ulong),
                _ => ReadMembers(tree, type),
            };
        }

        static T Expect<T>(object tree, Type type) => tree is T expected ? expected : throw Misfit(tree, type);

        static P2PNetException Misfit(object? tree, Type type)
        {
            string found = tree switch { Map => "a map", List<object?> => "a list", string => "text", byte[] => "bytes", _ => JsonWriter.Write(tree) };
            return new P2PNetException($"{found} does not fit {type.Name}", "bad_payload");
        }

        static object ReadNumber(object tree, Type type, bool rightKind)
        {
            try
            {
                return rightKind ? Convert.ChangeType(tree, type, Plain) : throw Misfit(tree, type);
            }
            catch (OverflowException)
            {
                throw Misfit(tree, type);
            }
        }

        static DateTimeOffset ReadTime(object tree, Type type) =>
            DateTimeOffset.TryParse(Expect<string>(tree, type), Plain, DateTimeStyles.AssumeUniversal, out DateTimeOffset time) ? time : throw Misfit(tree, type);

        static Type[] Arguments(Type type, int count) =>
            type.GenericTypeArguments.Length == count ? type.GenericTypeArguments : throw Unsupported(type);

        static NotSupportedException Unsupported(Type type) =>
            new NotSupportedException($"a payload cannot be read into {type}; use an array, a List or a Dictionary");

        static IList ReadItems(List<object?> items, Type type)
        {
            if (type.IsArray)
            {
                Type element = type.GetArrayRank() == 1 ? type.GetElementType()! : throw Unsupported(type);
                var array = Array.CreateInstance(element, items.Count);
                for (int i = 0; i < items.Count; i++) array.SetValue(Read(items[i], element), i);
                return array;
            }
            Type itemType = Arguments(type, 1)[0];
            var list = (IList)Activator.CreateInstance(type)!;
            foreach (object? item in items) list.Add(Read(item, itemType));
            return list;
        }

        static IDictionary ReadEntries(Map entries, Type type)
        {
            Type[] types = Arguments(type, 2);
            var dictionary = (IDictionary)Activator.CreateInstance(type)!;
            foreach (var entry in entries) dictionary[Read(entry.Key, types[0]) ?? throw Misfit(null, types[0])] = Read(entry.Value, types[1]);
            return dictionary;
        }

        static object ReadMembers(object tree, Type type)
        {
            if (typeof(IEnumerable).IsAssignableFrom(type)) throw Unsupported(type);
            var members = Members.Of(type);
            object made = type.GetConstructor(Type.EmptyTypes)?.Invoke(null) ?? RuntimeHelpers.GetUninitializedObject(type);
            foreach (var entry in Expect<Map>(tree, type))
            {
                int i = members.FindIndex(member => member.Key.Equals(entry.Key));
                if (i < 0) i = members.FindIndex(member => member.Key is string name && name.Equals(entry.Key as string, StringComparison.OrdinalIgnoreCase));
                if (i < 0) continue;
                var (key, field) = members[i];
                try
                {
                    field.SetValue(made, Read(entry.Value, field.FieldType));
                }
                catch (P2PNetException misfit)
                {
                    throw new P2PNetException($"{key}: {misfit.Message}", misfit.Reason);
                }
            }
            return made;
        }
    }
}
