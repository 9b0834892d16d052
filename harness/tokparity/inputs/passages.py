"""The prose and code that the long documents are made of. All of it is model-written."""

PROSE = (
    'The ferry left at 6:45, as it always did, and nobody on the quay looked up. "It\'s early," she said.',
    "We'll need 12 crates by Friday; if they're late, the whole order (worth $4,380.50) goes back.",
    "Über den Dächern der Straße hing der Nebel, und die Bäckerei öffnete später als gewöhnlich.",
    "À l'aube, le pêcheur répare ses filets près du phare ; ça lui prend deux heures, parfois trois.",
    "¿Quién dejó la ventana abierta? Mañana lloverá, y el niño aún no ha traído su paraguas.",
    "Chiều nay, bà tôi nấu một nồi canh chua rồi gọi cả nhà về ăn cơm sớm.",
    "Şehrin kuzeyindeki ırmak taştı; İstasyon'a giden köprü üç gün kapalı kalacak.",
    "Поезд задержался на двадцать минут, и пассажиры молча пили чай на холодном перроне.",
    "Το πλοίο έφτασε στο νησί το απόγευμα, όταν ο άνεμος είχε πια κοπάσει.",
    "وصل القطار إلى المحطة قبل الفجر، وكان السوق ما يزال مغلقًا.",
    "הספרייה נפתחת בשמונה, אבל התור מתחיל כבר בשבע וחצי.",
    "सुबह की बारिश के बाद बाज़ार में भीड़ कम थी, इसलिए हमने जल्दी ख़रीदारी कर ली।",
    "নদীর ধারে ছোট্ট দোকানটি সন্ধ্যা পর্যন্ত খোলা থাকে।",
    "காலையில் மழை பெய்ததால் பேருந்து தாமதமாக வந்தது.",
    "ตลาดเช้าเปิดตั้งแต่ตีห้า แม่ค้าจึงต้องตื่นก่อนฟ้าสาง",
    "今天早上的公交车晚了十分钟，所以我走路去了图书馆。",
    "駅前のパン屋は七時に開くが、人気のメロンパンはすぐ売り切れる。",
    "비가 그친 뒤에 우리는 강가를 따라 천천히 걸었다.",
    "ገበያው ጠዋት ይከፈታል፤ ከሰዓት በኋላ ግን ሰው አይበዛም።",
    "Done 🎉🎉 see you at 8 👋🏽 and bring the 🥐🧀, 𝐧𝐨𝐭 the 𠮷野 map 🗺️!",
)

CODE = (
    "def mean(values):\n    if not values:\n        return 0.0\n\n    return sum(values) / len(values)",
    "for (int i = 0; i < 1024; ++i) {\n\tif (seen[i] != NULL) {\n\t\ttotal += seen[i]->size;\n\t}\n}",
    '{\n  "id": 20481,\n  "tags": ["größe", "値"],\n  "ratio": -3.5e-7,\n  "next": null\n}',
    "## Steps\r\n\r\n1. Unpack it.  \r\n2. Run `./build --all`.\r\n\r\n> See https://example.com/a_b?c=1",
    "| name     | count |\n|----------|------:|\n| left     |     7 |\n| right    | 12345 |",
)
