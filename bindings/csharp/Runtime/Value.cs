#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace P2PNet
{
    /// <summary>
    /// A map with its entries in order. It is not a dictionary, because a peer could choose keys with one hash.
    /// </summary>
    internal sealed class Map : List<KeyValuePair<object?, object?>>
    {
        public void Add(object? key, object? value) => Add(new KeyValuePair<object?, object?>(key, value));

        public object? this[string name]
        {
            get
            {
                foreach (var entry in this)
                {
                    if (name.Equals(entry.Key)) return entry.Value;
                }
                return null;
            }
        }
    }

    /// <summary>Data of any shape: an event of the JSON protocol, a part of one, or a payload.</summary>
    public readonly struct Value
    {
        // A tree is null, or a bool, long, ulong, double, string, byte[], List<object?> or Map.
        internal readonly object? Tree;

        internal Value(object? tree) => Tree = tree;

        /// <summary>True for null, and for a member that is not there.</summary>
        public bool IsNull => Tree == null;

        /// <summary>The member of that name, or a null value.</summary>
        public Value this[string name] => new Value((Tree as Map)?[name]);

        /// <summary>The items of a list. Anything else has none.</summary>
        public IEnumerable<Value> Items => (Tree as List<object?>)?.Select(item => new Value(item)) ?? Enumerable.Empty<Value>();

        /// <summary>The payload of an event, from whichever of value, value_cbor, data and data_base64 holds it best.</summary>
        public Value Payload
        {
            get
            {
                if (this["data"].Tree is string text) return new Value(Encoding.UTF8.GetBytes(text));
                if (this["value_cbor"].IsNull && this["data_base64"].Tree is string raw) return new Value(Convert.FromBase64String(raw));
                return Exact(this["value"], this["value_cbor"]);
            }
        }

        /// <summary>Converts it to a game's type.</summary>
        /// <exception cref="P2PNetException">It does not fit that type.</exception>
        public T As<T>() => (T)TreeReader.Read(Tree, typeof(T))!;

        /// <summary>Returns it as JSON.</summary>
        public override string ToString() => JsonWriter.Write(Tree);

        internal string Text => Tree as string ?? "";

        /// <summary>The library adds a value's CBOR only where its JSON form loses something.</summary>
        internal static Value Exact(Value shown, Value cbor) =>
            cbor.Tree is string exact && CborReader.TryRead(Convert.FromBase64String(exact), out object? tree) ? new Value(tree) : shown;
    }
}
