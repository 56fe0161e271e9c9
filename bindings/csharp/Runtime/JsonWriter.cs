#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace P2PNet
{
    /// <summary>Writes a tree as JSON, with bytes in base64.</summary>
    internal static class JsonWriter
    {
        public static string Write(object? tree) => Append(new StringBuilder(), tree).ToString();

        static StringBuilder Append(StringBuilder json, object? tree) => tree switch
        {
            null => json.Append("null"),
            bool truth => json.Append(truth ? "true" : "false"),
            string text => AppendString(json, text),
            byte[] bytes => AppendString(json, Convert.ToBase64String(bytes)),
            double real when double.IsNaN(real) => AppendString(json, "NaN"),
            double real when double.IsInfinity(real) => AppendString(json, real > 0 ? "+Inf" : "-Inf"),
            double real => json.Append(real.ToString("R", CultureInfo.InvariantCulture)),
            Map members => AppendObject(json, members),
            List<object?> items => AppendArray(json, items),
            _ => json.Append(Convert.ToString(tree, CultureInfo.InvariantCulture)),
        };

        static StringBuilder AppendObject(StringBuilder json, Map members)
        {
            json.Append('{');
            for (int i = 0; i < members.Count; i++)
            {
                if (i > 0) json.Append(',');
                AppendString(json, members[i].Key as string ?? Write(members[i].Key)).Append(':');
                Append(json, members[i].Value);
            }
            return json.Append('}');
        }

        static StringBuilder AppendArray(StringBuilder json, List<object?> items)
        {
            json.Append('[');
            for (int i = 0; i < items.Count; i++)
            {
                if (i > 0) json.Append(',');
                Append(json, items[i]);
            }
            return json.Append(']');
        }

        static StringBuilder AppendString(StringBuilder json, string text)
        {
            json.Append('"');
            foreach (char c in text)
            {
                if (c == '"' || c == '\\') json.Append('\\').Append(c);
                else if (char.IsControl(c)) json.Append("\\u").Append(((int)c).ToString("x4", CultureInfo.InvariantCulture));
                else json.Append(c);
            }
            return json.Append('"');
        }
    }
}
