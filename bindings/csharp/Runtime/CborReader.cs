#nullable enable
using System;
using System.Collections.Generic;
using System.Text;

namespace P2PNet
{
    /// <summary>The major types of CBOR (RFC 8949).</summary>
    internal enum Major { Unsigned, Negative, Bytes, Text, Array, Map, Tag, Simple }

    /// <summary>Reads a peer's CBOR into a tree. It skips tags, and allocates only for what it has read.</summary>
    internal sealed class CborReader
    {
        /// <summary>How deep a payload may nest, as in Go.</summary>
        public const int MaxDepth = 32;

        const int Indefinite = 31;
        const byte Break = 0xff;

        readonly byte[] data;
        int at;

        CborReader(byte[] data) => this.data = data;

        public static bool TryRead(byte[] data, out object? tree)
        {
            var reader = new CborReader(data);
            try
            {
                tree = reader.ReadItem(0);
                return reader.at == data.Length;
            }
            catch (FormatException)
            {
                tree = null;
                return false;
            }
        }

        object? ReadItem(int depth)
        {
            if (depth > MaxDepth) throw new FormatException();
            byte head = TakeByte();
            var major = (Major)(head >> 5);
            int info = head & 31;
            ulong? length = info == Indefinite ? null : ReadArgument(info);
            return (major, length) switch
            {
                (Major.Bytes, _) => ReadString(major, length),
                (Major.Text, _) => Encoding.UTF8.GetString(ReadString(major, length)),
                (Major.Array, _) => ReadArray(length, depth + 1),
                (Major.Map, _) => ReadMap(length, depth + 1),
                (Major.Unsigned, ulong n) => n <= long.MaxValue ? (object)(long)n : n,
                (Major.Negative, ulong n) => n <= long.MaxValue ? (object)~(long)n : -1.0 - n,
                (Major.Tag, ulong) => ReadItem(depth + 1),
                (Major.Simple, ulong bits) => Simple(info, bits),
                _ => throw new FormatException(),
            };
        }

        byte TakeByte() => at < data.Length ? data[at++] : throw new FormatException();

        Span<byte> Take(ulong count)
        {
            if (count > (ulong)(data.Length - at)) throw new FormatException();
            at += (int)count;
            return data.AsSpan(at - (int)count, (int)count);
        }

        ulong ReadArgument(int info)
        {
            if (info < 24) return (ulong)info;
            if (info > 27) throw new FormatException();
            ulong argument = 0;
            foreach (byte b in Take(1UL << (info - 24))) argument = argument << 8 | b;
            return argument;
        }

        /// <summary>Reports whether another item follows. Without a length, a break ends them.</summary>
        bool HasMore(ulong? length, int read)
        {
            if (length != null) return (ulong)read < length;
            if (TakeByte() == Break) return false;
            at--;
            return true;
        }

        byte[] ReadString(Major major, ulong? length)
        {
            if (length != null) return Take(length.Value).ToArray();
            var joined = new List<byte>();
            while (HasMore(null, 0))
            {
                byte head = TakeByte();
                if ((Major)(head >> 5) != major) throw new FormatException();
                joined.AddRange(Take(ReadArgument(head & 31)).ToArray());
            }
            return joined.ToArray();
        }

        List<object?> ReadArray(ulong? length, int depth)
        {
            var items = new List<object?>();
            while (HasMore(length, items.Count)) items.Add(ReadItem(depth));
            return items;
        }

        Map ReadMap(ulong? length, int depth)
        {
            var entries = new Map();
            while (HasMore(length, entries.Count)) entries.Add(ReadItem(depth), ReadItem(depth));
            return entries;
        }

        static object? Simple(int info, ulong bits) => info switch
        {
            20 => false,
            21 => true,
            25 => FromHalf((int)bits),
            26 => (double)BitConverter.Int32BitsToSingle((int)bits),
            27 => BitConverter.Int64BitsToDouble((long)bits),
            _ => null,
        };

        static double FromHalf(int bits)
        {
            int exponent = bits >> 10 & 31, fraction = bits & 1023;
            double size = exponent switch
            {
                0 => fraction * Math.Pow(2, -24),
                31 => fraction == 0 ? double.PositiveInfinity : double.NaN,
                _ => (1024 + fraction) * Math.Pow(2, exponent - 25),
            };
            return bits < 0x8000 ? size : -size;
        }
    }
}
