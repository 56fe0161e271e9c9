#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Text;

namespace P2PNet
{
    /// <summary>
    /// The calls of p2pnet.h. They pass only numbers and pointers, so no runtime has to marshal anything.
    /// </summary>
    internal static unsafe class Native
    {
        const string Library = "p2pnet";
        const CallingConvention C = CallingConvention.Cdecl;

        public const int BadHandle = -1, ShortBuffer = -4, Full = -5, NotReady = -6, Ended = -7;
        public const int RawEvent = 2;
        public const int NameSize = 256;

        [StructLayout(LayoutKind.Sequential)]
        public struct Event
        {
            public int Size;
            public uint From;
            public int Channel, Lane;
            public fixed byte Name[NameSize];
        }

        [DllImport(Library, CallingConvention = C)] public static extern byte* p2pnet_error();
        [DllImport(Library, CallingConvention = C)] public static extern long p2pnet_open(byte* options);
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_send(long session, byte* command);
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_poll_raw(long session, Event* header, byte* buffer, int size);
        [DllImport(Library, CallingConvention = C)] public static extern void p2pnet_close(long session);
        [DllImport(Library, CallingConvention = C)] public static extern void p2pnet_close_all();
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_closing();
        [DllImport(Library, CallingConvention = C)] public static extern long p2pnet_clock(long session);
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_get_poses(long session, NetPose* poses, int count);
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_set_poses(long session, NetPose* poses, int count);
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_raise(long session, byte* name, long to, int channel, int lane, byte* data, int size);
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_write_microphone(long session, float* samples, int count);
        [DllImport(Library, CallingConvention = C)] public static extern int p2pnet_read_speaker(long session, float* samples, int count);

        public static byte[] ZeroTerminated(string text) => Encoding.UTF8.GetBytes(text + "\0");

        /// <summary>Is for pinning a read-only span. Debian's Mono lacks the method that "fixed" would call on the span itself.</summary>
        public static ref T Start<T>(ReadOnlySpan<T> span) => ref MemoryMarshal.GetReference(span);

        public static ReadOnlySpan<byte> UpToZero(byte* text)
        {
            int length = 0;
            while (text[length] != 0) length++;
            return new ReadOnlySpan<byte>(text, length);
        }

        /// <summary>Describes the error that this thread's last call returned.</summary>
        public static P2PNetException Failure(long status) =>
            new P2PNetException(Encoding.UTF8.GetString(UpToZero(p2pnet_error())), status == Full ? "full" : "");
    }
}
