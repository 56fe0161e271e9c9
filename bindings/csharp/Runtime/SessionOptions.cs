#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;

namespace P2PNet
{
    /// <summary>The flags of "p2pnet host" or "p2pnet join". What is null keeps the flag's default.</summary>
    public sealed class SessionOptions
    {
        // The binding sets the first four itself, and a Session does not outlast the library's session, as rejoin needs.
        static readonly string[] Reserved = { "role", "target", "setup", "concurrent", "rejoin" };

        readonly Dictionary<string, object?> flags = new();

        /// <summary>Any flag, by its name without the dashes: text, a number, a bool or a TimeSpan.</summary>
        public object? this[string flag]
        {
            get => flags.GetValueOrDefault(flag);
            set => flags[flag] = Array.IndexOf(Reserved, flag) < 0 ? value : throw new ArgumentException($"\"{flag}\" cannot be set from C#", nameof(flag));
        }

        /// <summary>The name that others see.</summary>
        public string? Name { get => this["name"] as string; set => this["name"] = value; }

        /// <summary>The game's id. Players of other games are refused.</summary>
        public string? Game { get => this["game"] as string; set => this["game"] = value; }

        /// <summary>The session's password.</summary>
        public string? Password { get => this["password"] as string; set => this["password"] = value; }

        /// <summary>The only local IP address to use.</summary>
        public string? Bind { get => this["bind"] as string; set => this["bind"] = value; }

        /// <summary>The local UDP port, which for a host is 7777 by default. 0 picks one.</summary>
        public int? Port { get => this["port"] as int?; set => this["port"] = value; }

        /// <summary>For a host: how many players to admit, itself included.</summary>
        public int? MaxPlayers { get => this["max-players"] as int?; set => this["max-players"] = value; }

        /// <summary>For a host: let another player take over when it leaves or fails.</summary>
        public bool? Migrate { get => this["migrate"] as bool?; set => this["migrate"] = value; }

        /// <summary>Take part in voice chat, through <see cref="Session.Voice"/>.</summary>
        public bool? Voice { get => this["voice"] as bool?; set => this["voice"] = value; }

        internal string ToJson(string role, string? target)
        {
            var options = new Map { { "role", role }, { "setup", true }, { "concurrent", true } };
            if (target != null) options.Add("target", target);
            foreach (var (flag, value) in flags)
            {
                if (value is TimeSpan span) options.Add(flag, span.TotalMilliseconds.ToString("0.####", CultureInfo.InvariantCulture) + "ms");
                else if (value != null) options.Add(flag, TreeWriter.Write(value));
            }
            return JsonWriter.Write(options);
        }
    }
}
