#nullable enable
using System;
using System.Collections.Generic;
using System.Text;

namespace P2PNet
{
    /// <summary>
    /// Writes a tree as the same CBOR that Go writes: the shortest numbers, and sorted keys.
    /// The world compares bytes to tell whether a variable has changed.
    /// </summary>
    internal sealed class CborWriter
    {
        const byte False = 0xf4, True = 0xf5, Null = 0xf6, Half = 0xf9, Single = 0xfa, Double = 0xfb;
        const int HalfInfinity = 0x7c00, HalfNaN = 0x7e00;

        readonly List<byte> output = new List<byte>();

        public static byte[] Write(object? tree)
        {
            var writer = new CborWriter();
            writer.WriteItem(tree);
            return writer.output.ToArray();
        }

        void WriteItem(object? tree)
        {
            switch (tree)
            {
                case bool truth: output.Add(truth ? True : False); break;
                case long n when n < 0: WriteHead(Major.Negative, (ulong)~n); break;
                case long n: WriteHead(Major.Unsigned, (ulong)n); break;
                case ulong n: WriteHead(Major.Unsigned, n); break;
                case double real: WriteFloat(real); break;
                case string text: WriteString(Major.Text, Encoding.UTF8.GetBytes(text)); break;
                case byte[] bytes: WriteString(Major.Bytes, bytes); break;
                case Map entries: WriteMap(entries); break;
                case List<object?> items:
                    WriteHead(Major.Array, (ulong)items.Count);
                    items.ForEach(WriteItem);
                    break;
                default: output.Add(Null); break;
            }
        }

        void WriteHead(Major major, ulong argument)
        {
            int head = (int)major << 5;
            if (argument < 24) WriteBits(head | (int)argument, 0, 0);
            else if (argument <= byte.MaxValue) WriteBits(head | 24, argument, 1);
            else if (argument <= ushort.MaxValue) WriteBits(head | 25, argument, 2);
            else if (argument <= uint.MaxValue) WriteBits(head | 26, argument, 4);
            else WriteBits(head | 27, argument, 8);
        }

        void WriteBits(int head, ulong bits, int size)
        {
            output.Add((byte)head);
            for (int i = size - 1; i >= 0; i--) output.Add((byte)(bits >> 8 * i));
        }

        void WriteString(Major major, byte[] bytes)
        {
            WriteHead(major, (ulong)bytes.Length);
            output.AddRange(bytes);
        }

        void WriteMap(Map entries)
        {
            var sorted = entries.ConvertAll(entry => (Key: Write(entry.Key), entry.Value));
            sorted.Sort((a, b) => a.Key.AsSpan().SequenceCompareTo(b.Key));
            WriteHead(Major.Map, (ulong)sorted.Count);
            foreach (var (key, value) in sorted)
            {
                output.AddRange(key);
                WriteItem(value);
            }
        }

        void WriteFloat(double real)
        {
            int single = BitConverter.SingleToInt32Bits((float)real);
            if (double.IsNaN(real)) WriteBits(Half, HalfNaN, 2);
            else if (BitConverter.Int32BitsToSingle(single) != real) WriteBits(Double, (ulong)BitConverter.DoubleToInt64Bits(real), 8);
            else if (ExactHalf(single) is int half) WriteBits(Half, (ulong)half, 2);
            else WriteBits(Single, (uint)single, 4);
        }

        /// <summary>Returns a float's bits at half precision, or null if that would change it.</summary>
        static int? ExactHalf(int single)
        {
            int sign = single >> 16 & 0x8000, exponent = (single >> 23 & 255) - 127, significand = single & 0x7fffff | 0x800000;
            if (single << 1 == 0) return sign;
            if (exponent == 128) return sign | HalfInfinity;
            if (exponent > 15 || exponent < -24) return null;
            // Below 2^-14 a half has no exponent left, and gives up one more bit at each step.
            int dropped = 13 + Math.Max(0, -14 - exponent);
            if ((significand & (1 << dropped) - 1) != 0) return null;
            return sign | (Math.Max(0, exponent + 14) << 10) + (significand >> dropped);
        }
    }
}
