#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace P2PNet
{
    /// <summary>Reads the library's events. Those are always well formed and shallow, whatever a peer sends.</summary>
    internal sealed class JsonReader
    {
        readonly string text;
        int at;

        JsonReader(string text) => this.text = text;

        public static object? Read(string text) => new JsonReader(text).ReadValue();

        object? ReadValue()
        {
            if (Take("\"")) return ReadString();
            if (Take("{")) return ReadObject();
            if (Take("[")) return ReadArray();
            if (Take("true")) return true;
            if (Take("false")) return false;
            if (Take("null")) return null;
            return ReadNumber();
        }

        bool Take(string token)
        {
            while (char.IsWhiteSpace(text[at])) at++;
            if (string.CompareOrdinal(text, at, token, 0, token.Length) != 0) return false;
            at += token.Length;
            return true;
        }

        Map ReadObject()
        {
            var members = new Map();
            while (!Take("}"))
            {
                object? name = ReadValue();
                Take(":");
                members.Add(name, ReadValue());
                Take(",");
            }
            return members;
        }

        List<object?> ReadArray()
        {
            var items = new List<object?>();
            while (!Take("]"))
            {
                items.Add(ReadValue());
                Take(",");
            }
            return items;
        }

        string ReadString()
        {
            StringBuilder? unescaped = null;
            int start = at;
            while (text[at] != '"')
            {
                if (text[at++] != '\\') continue;
                unescaped ??= new StringBuilder();
                unescaped.Append(text, start, at - 1 - start).Append(ReadEscape());
                start = at;
            }
            string rest = text.Substring(start, at++ - start);
            return unescaped?.Append(rest).ToString() ?? rest;
        }

        char ReadEscape()
        {
            char letter = text[at++];
            if (letter != 'u') return letter switch { 'b' => '\b', 'f' => '\f', 'n' => '\n', 'r' => '\r', 't' => '\t', _ => letter };
            at += 4;
            return (char)Convert.ToUInt16(text.Substring(at - 4, 4), 16);
        }

        object ReadNumber()
        {
            int start = at;
            while (at < text.Length && "+-.0123456789eE".IndexOf(text[at]) >= 0) at++;
            if (at == start) throw new FormatException($"not JSON at character {at}");
            string number = text.Substring(start, at - start);
            CultureInfo plain = CultureInfo.InvariantCulture;
            if (long.TryParse(number, NumberStyles.AllowLeadingSign, plain, out long whole)) return whole;
            if (ulong.TryParse(number, NumberStyles.None, plain, out ulong large)) return large;
            if (double.TryParse(number, NumberStyles.Float, plain, out double real)) return real;
            return number[0] == '-' ? double.NegativeInfinity : double.PositiveInfinity; // Mono refuses what is out of range
        }
    }
}
