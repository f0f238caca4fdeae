// Follows the theme of the page around it, which can change at any time.
function followTheme() {
  const outside = window.frameElement?.closest(".stApp, body");
  if (!outside) return;
  const { color, backgroundColor } = parent.getComputedStyle(outside), root = document.documentElement;
  const isDark = color.match(/\d+/g).slice(0, 3).every((part) => part > 150);
  root.classList.toggle("dark", isDark);
  root.style.setProperty("--paper", isDark ? backgroundColor : "#fff");
}
followTheme();
setInterval(followTheme, 500);
