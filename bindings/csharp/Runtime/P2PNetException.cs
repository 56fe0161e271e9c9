#nullable enable
using System;

namespace P2PNet
{
    /// <summary>A session, a command or a call has failed, or a payload does not fit its type.</summary>
    public class P2PNetException : Exception
    {
        internal P2PNetException(string message, string reason = "") : base(message) => Reason = reason;

        /// <summary>
        /// A word to test, or "". For a call: refused, no_handler, timeout or gone. For the end of a
        /// session: the reason of the event "disconnected", or error. Otherwise: full or bad_payload.
        /// </summary>
        public string Reason { get; }
    }

    /// <summary>A call's handler throws this to refuse the call. The caller gets the message.</summary>
    public sealed class RefusalException : Exception
    {
        /// <summary>Makes a refusal with the text for the caller.</summary>
        public RefusalException(string message) : base(message) { }
    }
}
