#nullable enable
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Text;
using System.Threading.Tasks;

namespace P2PNet
{
    /// <summary>Takes the library's events, and passes each to those who listen for it.</summary>
    internal sealed class Inbox
    {
        // A flood, or a handler that raises its own event, must not keep a frame from ending.
        const int MaxEventsPerUpdate = 4096;

        readonly NativeSession native;
        readonly Dictionary<string, Action<Value>?> listeners = new();
        readonly Dictionary<string, Action<uint, Value>> payloadListeners = new();
        readonly List<RawEvent> rawEvents = new();
        readonly ConcurrentQueue<Task> failedHandlers = new();
        byte[] buffer = new byte[4096];
        bool delivering;

        public Inbox(NativeSession native, Action<P2PNetException> report)
        {
            this.native = native;
            Report = report;
            On("rpc", e => DeliverPayload(e["name"].Text, e["from"].As<uint>(), e.Payload));
        }

        /// <summary>Tells the game of a failure that no caller waits for.</summary>
        public Action<P2PNetException> Report { get; }

        public void On(string name, Action<Value> listener) => listeners[name] = listeners.GetValueOrDefault(name) + listener;

        public void Off(string name, Action<Value> listener) => listeners[name] = listeners.GetValueOrDefault(name) - listener;

        public void OnPayload(string name, Action<uint, Value> listener) => payloadListeners[name] = payloadListeners.GetValueOrDefault(name) + listener;

        public void OnRaw(RawEvent rawEvent) => rawEvents.Add(rawEvent);

        /// <summary>Makes the next Update throw what a handler threw after an await. Any thread may call it.</summary>
        public void Rethrow(Task failed) => failedHandlers.Enqueue(failed);

        /// <summary>Converts what a peer has sent. A misfit is only reported, so that no peer can make Update throw.</summary>
        public bool TryRead<T>(Value payload, string what, out T value)
        {
            try
            {
                value = payload.As<T>();
                return true;
            }
            catch (P2PNetException misfit)
            {
                value = default!;
                Report(new P2PNetException($"{what}: {misfit.Message}", misfit.Reason));
                return false;
            }
        }

        /// <summary>Delivers what waits. It returns false if the library no longer has the session.</summary>
        public bool Deliver()
        {
            if (delivering) throw new InvalidOperationException("Update was called from one of its own callbacks");
            if (failedHandlers.TryDequeue(out Task? failed)) failed.GetAwaiter().GetResult();
            delivering = true;
            try
            {
                for (int i = 0; i < MaxEventsPerUpdate; i++)
                {
                    int status = DeliverOne();
                    if (NativeSession.IsOver(status)) return false;
                    if (NativeSession.Check(status) == 0) break;
                }
                return true;
            }
            finally
            {
                delivering = false;
            }
        }

        unsafe int DeliverOne()
        {
            Native.Event header;
            int status;
            while (true)
            {
                fixed (byte* start = buffer) status = Native.p2pnet_poll_raw(native.Number, &header, start, buffer.Length);
                if (status != Native.ShortBuffer) break;
                buffer = new byte[Math.Max(header.Size + 1, 2 * buffer.Length)];
            }
            if (status == Native.RawEvent) DeliverRaw(Native.UpToZero(header.Name), header.From, buffer.AsSpan(0, header.Size));
            else if (status > 0) DeliverJson(new Value(JsonReader.Read(Encoding.UTF8.GetString(buffer, 0, header.Size))));
            return status;
        }

        void DeliverJson(Value e) => listeners.GetValueOrDefault(e["event"].Text)?.Invoke(e);

        void DeliverPayload(string name, uint from, Value payload) => payloadListeners.GetValueOrDefault(name)?.Invoke(from, payload);

        void DeliverRaw(ReadOnlySpan<byte> name, uint from, ReadOnlySpan<byte> data)
        {
            bool taken = false;
            for (int i = 0; i < rawEvents.Count; i++) taken |= rawEvents[i].Offer(name, from, data);
            if (!taken) DeliverPayload(Encoding.UTF8.GetString(name), from, new Value(data.ToArray()));
        }
    }
}
