#nullable enable
using System;
using System.Diagnostics;
using System.Threading;

namespace P2PNet
{
    /// <summary>One session of the C library. Any thread may use it.</summary>
    internal sealed class NativeSession : IDisposable
    {
        static readonly TimeSpan GoodbyePatience = TimeSpan.FromSeconds(2);
        static int watchingExit;

        volatile bool disposed;

        public unsafe NativeSession(string options)
        {
            fixed (byte* text = Native.ZeroTerminated(options)) Number = Native.p2pnet_open(text);
            if (Number < 0) throw Native.Failure(Number);
            if (Interlocked.Exchange(ref watchingExit, 1) == 0) AppDomain.CurrentDomain.ProcessExit += (_, _) => CloseAll();
        }

        // An editor that unloads its scripts runs this, which frees the port for the next run.
        ~NativeSession() => Dispose();

        /// <summary>The library never gives this number to another session, so a late call with it is harmless.</summary>
        public long Number { get; }

        public bool IsDisposed => disposed;

        /// <summary>Reports whether a status says that the session is over.</summary>
        public static bool IsOver(long status) => status == Native.Ended || status == Native.BadHandle;

        /// <summary>
        /// Throws for an error, and turns "too early" and "too late" into 0. A session may end between
        /// any two calls, and a game should learn of that from one event, not from an exception in each.
        /// </summary>
        public static long Check(long status)
        {
            if (status >= 0) return status;
            if (IsOver(status) || status == Native.NotReady) return 0;
            throw Native.Failure(status);
        }

        public static void CloseAll()
        {
            if (Volatile.Read(ref watchingExit) == 0) return; // there is no session, and maybe no library
            Native.p2pnet_close_all();
            var waited = Stopwatch.StartNew();
            while (Native.p2pnet_closing() > 0 && waited.Elapsed < GoodbyePatience) Thread.Sleep(2);
        }

        public void ThrowIfDisposed()
        {
            if (disposed) throw new ObjectDisposedException(nameof(Session));
        }

        public void Dispose()
        {
            disposed = true;
            if (Number > 0) Native.p2pnet_close(Number);
            GC.SuppressFinalize(this);
        }
    }
}
